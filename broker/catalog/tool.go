package catalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
)

// Tool is a tool that a script can name. It has the fields of api.Tool, which must not be changed.
type Tool struct {
	*definition
	namespace string
	member    string // its identifier if that resolves to it, else its exact name
	hidden    bool
}

// definition is a tool with its types, which are worked out on first use.
type definition struct {
	*api.Tool
	offer *offer

	parse         sync.Once
	input, output *schema.Type
	inputBrief    string

	calls atomic.Int64
	shape atomic.Pointer[schema.Type]
}

// How many bytes of a signature go to the arguments, and to the result.
const argumentsBrief, resultBrief = 200, 120

func (d *definition) parsed() *definition {
	d.parse.Do(func() {
		d.input, d.output = schema.Parse(d.InputSchema), schema.Parse(d.OutputSchema)
		if !d.input.Empty() {
			d.inputBrief = d.input.Brief(argumentsBrief)
		}
	})
	return d
}

// result gives the type of what a call returns, and whether it was observed rather than declared.
func (t *Tool) result() (result *schema.Type, observed bool) {
	if shape := t.shape.Load(); shape != nil && !t.declaresResult() {
		return shape, true
	}
	return t.parsed().output, false
}

func (d *definition) declaresResult() bool {
	return len(d.OutputSchema) > 0 && string(d.OutputSchema) != "null"
}

const observedMark = "/* observed */ "

// Signature shows on one line how a script calls the tool.
func (t *Tool) Signature() string {
	signature := t.path() + "(" + t.parsed().inputBrief + ")"
	switch result, observed := t.result(); {
	case observed:
		return signature + ": " + observedMark + result.Brief(resultBrief)
	case result.Kind != schema.Any:
		return signature + ": " + result.Brief(resultBrief)
	}
	return signature
}

// path is the expression for the tool in a script.
func (t *Tool) path() string {
	path := t.namespace
	if isTaken(path) {
		path = "tools." + path
	}
	if key := schema.Key(t.member); key != t.member {
		return path + "[" + key + "]"
	}
	return path + "." + t.member
}

// isTaken reports whether a global of that name may be a helper's or a runtime's, and so not a server's.
func isTaken(name string) bool {
	return name != "" && 'A' <= name[0] && name[0] <= 'Z' || slices.Contains([]string{
		"tools", "call", "batch", "readResource", "getPrompt", "text", "search", "describe", "log", "emit", "args", "env",
		"input", "artifact", "state", "fetch", "console", "process", "crypto", "performance", "navigator", "location",
		"caches", "name", "self", "window", "global", "globalThis", "undefined", "escape", "unescape", "atob", "btoa",
		"alert", "confirm", "prompt", "close", "closed", "module", "exports", "require", "constructor",
		"document", "event", "history", "open", "origin", "parent", "print", "screen", "status", "stop", "top",
	}, name)
}

// summary is the start of the description: its first sentence, if that is short.
func (t *Tool) summary() string { return summarize(cmp.Or(t.Description, t.Title)) }

func summarize(description string) string {
	paragraph, _, _ := strings.Cut(strings.TrimSpace(description), "\n\n")
	line := schema.OneLine(paragraph, 140)
	const shortest = 24 // lest "e.g. " pass for the end
	if end := strings.Index(line[min(shortest, len(line)):], ". "); end >= 0 {
		return line[:shortest+end+1]
	}
	return line
}

func (t *Tool) match() api.Match {
	return api.Match{Namespace: t.namespace, Tool: t.Name, Signature: t.Signature(), Description: t.summary()}
}
