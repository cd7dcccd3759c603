package run

import (
	"cmp"
	"fmt"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/catalog/schema"
	"mcpx.dev/mcpx/broker/compile"
	"mcpx.dev/mcpx/images"
)

// thrown is what a script says that it died of.
type thrown struct {
	Name    string   `json:"name"`
	Message string   `json:"message"`
	Stack   [][2]int `json:"stack"`
	Request *uint32  `json:"request"`
	Syntax  bool     `json:"syntax"` // Python parses its script in the container
}

// exitStatus is a code other than 0 that a script gave to exit.
type exitStatus uint8

func (code exitStatus) Error() string {
	return fmt.Sprint("the script exited with status ", uint8(code))
}

const shapeLength = 600

// explain words an uncaught error so that the author's next try works. Only a failure that
// the broker itself gave the script keeps its kind.
func (c *channel) explain(t *thrown, program *compile.Program) *api.Failure {
	failure := &api.Failure{Kind: api.KindScript, Message: t.Message}
	if t.Name != "" {
		failure.Message = t.Name + ": " + t.Message
	}
	if t.Syntax {
		failure.Kind = api.KindSyntax
	}
	var ours *api.Failure
	if t.Request != nil {
		ours = c.failureOf(*t.Request)
	}
	if ours != nil {
		*failure = *ours
	} else {
		failure.Hint = c.hintFor(t)
	}
	for _, place := range t.Stack[:min(len(t.Stack), 10)] {
		if file, line, ok := program.Locate(place[0], place[1]); ok {
			failure.File, failure.Line = file, line
			break
		}
	}
	return failure
}

const onlyInNode = " Blob BroadcastChannel CompressionStream CustomEvent DecompressionStream File FormData MessageChannel " +
	"ReadableStream Request TextDecoderStream TextEncoderStream TransformStream WebAssembly WritableStream navigator "

func (c *channel) hintFor(t *thrown) string {
	switch t.Name {
	case "ReferenceError", "NameError":
		name, undefined := strings.CutSuffix(strings.TrimPrefix(t.Message, "name "), " is not defined")
		if !undefined {
			return ""
		}
		if c.start.Runtime == images.Embedded && strings.Contains(onlyInNode, " "+strings.Trim(name, "'")+" ") {
			return name + " is not in the embedded runtime; run the script with --runtime node"
		}
		if _, err := c.calls.View.Server(strings.Trim(name, "'")); err != nil && len(c.snapshot.Config.Servers) > 0 {
			return "if that was meant to be a server: " + cmp.Or(api.AsFailure(err, api.KindScript).Hint, err.Error())
		}
	case "TypeError", "KeyError", "AttributeError":
		if last := c.calls.Summary().Last; last != nil && !strings.Contains(t.Message, "missing await") {
			return "the last result had the shape " + schema.Shape(call.Value(last)).Brief(shapeLength)
		}
	case "InternalError", "RangeError", "RecursionError":
		if strings.Contains(t.Message, "stack") || strings.Contains(t.Message, "recursion") {
			return "look for endless recursion"
		}
	}
	return ""
}
