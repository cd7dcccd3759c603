// Command compile-helper is what mcpxd compile is, without the rest of the broker.
package main

import "mcpx.dev/mcpx/broker/compile"

func main() { compile.Serve() }
