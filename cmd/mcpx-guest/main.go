// Command mcpx-guest is the first process of every container. mcpxd starts it; people do not.
package main

import (
	"fmt"
	"os"
	"runtime"

	"mcpx.dev/mcpx/isolate/confine"
	"mcpx.dev/mcpx/isolate/guest"
	"mcpx.dev/mcpx/isolate/guest/embedded"
)

// The parent-death signal and the capability bounding set belong to a thread, so main stays on the first.
func init() { runtime.LockOSThread() }

func main() {
	if len(os.Args) == 2 && os.Args[1] == confine.Verb {
		confine.Main()
	}
	if err := guest.Main(os.Args[1:], embedded.Serve); err != nil {
		fmt.Fprintln(os.Stderr, "mcpx-guest:", err)
		os.Exit(1)
	}
}
