// Package script holds the script API: the globals that a script sees, in every runtime.
package script

import "embed"

//go:generate go run ./generate

//go:embed dist
var dist embed.FS

// Declarations is a TypeScript module that declares the helpers. Each of its values is a global.
//
//go:embed src/helpers.d.ts
var Declarations string

// Bytecode gives src/NAME.entry.ts, compiled for the embedded runtime.
func Bytecode(name string) ([]byte, error) { return dist.ReadFile("dist/" + name + ".bytecode") }
