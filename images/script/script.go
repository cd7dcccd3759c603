// Package script holds the script API: the globals that a script sees, in every runtime.
package script

import "embed"

//go:generate go run ./generate

//go:embed all:dist
var dist embed.FS

// Declarations is a TypeScript module that declares the helpers. Each of its values is a global.
//
//go:embed src/helpers.d.ts
var Declarations string

// Bundle gives the JavaScript built from src/NAME.entry.ts.
func Bundle(name string) (string, error) {
	code, err := dist.ReadFile("dist/" + name + ".entry.js")
	return string(code), err
}
