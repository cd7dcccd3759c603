// Package translate turns a script, in any of the forms that models write, into one JavaScript
// expression. It runs esbuild, which hostile input can crash, so only a compile helper calls it.
//
// esbuild offers no syntax tree. Its errors say where the source needs a repair, and its printed
// output is regular enough to be split into statements.
package translate

import (
	"slices"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"mcpx.dev/mcpx/broker/api"
)

// Input is a script and what is known of the files around it.
// Paths are clean, slash-separated and relative to one root, which no import may leave.
type Input struct {
	Name    string            `json:"name"` // the script's path; its extension tells JavaScript from TypeScript
	Source  string            `json:"source"`
	Files   map[string]string `json:"files,omitempty"`
	Absent  []string          `json:"absent,omitempty"` // paths that were asked for and are not files
	Export  string            `json:"export,omitempty"`
	Modules bool              `json:"modules,omitempty"` // the runtime can import packages
}

// Output is Code, or a Failure. A Failure that more files could mend comes with Missing.
type Output struct {
	Code    string       `json:"code,omitempty"`
	Map     string       `json:"map,omitempty"`    // a source map of Code
	Names   Names        `json:"names,omitempty"`  // of Map's sources
	Source  string       `json:"source,omitempty"` // the script, if it had to be unfenced or repaired; its lines have not moved
	Failure *api.Failure `json:"failure,omitempty"`
	Missing []string     `json:"missing,omitempty"`
}

const (
	header = `(async function(__mcpx){"use strict";`
	footer = "\n})"
	target = esbuild.ES2023
	// Lowered, it would put the whole script, last expression and all, inside a try.
	keptAsWritten = "using"
)

// Script translates a script.
func Script(in Input) Output {
	written := in.Source
	source, failure := unfence(in.Source)
	if failure != nil {
		failure.File = in.Name
		return Output{Failure: failure}
	}
	if rest, ok := strings.CutPrefix(source, "#!"); ok {
		source = "//" + rest
	}
	in.Source = source

	script, out, source := parseToTheEnd(in)
	if script == nil {
		return out
	}
	if out.Code, failure = script.complete(in.Export); failure != nil {
		failure.File = in.Name
		return Output{Failure: failure}
	}
	if source != written {
		out.Source = source
	}
	return out
}

// parse gives the printed script and its map, or else nil and a failure.
func parse(in Input) (*printed, Output) {
	if script, out := parseAsBody(in); script != nil {
		return script, out
	}
	return parseAsModule(in)
}

// parseAsBody takes the script for the body of a function. Most are, and this is several times
// faster than bundling. It declines whatever else it meets, errors too.
func parseAsBody(in Input) (*printed, Output) {
	const opening = "async function __mcpx_script() {"
	result := esbuild.Transform(opening+`"use strict";;`+in.Source+"\n}", esbuild.TransformOptions{
		Loader:         loaderFor(in.Name),
		Target:         target,
		Supported:      map[string]bool{keptAsWritten: true},
		Sourcefile:     sourceID(0),
		Sourcemap:      esbuild.SourceMapExternal,
		SourcesContent: esbuild.SourcesContentExclude,
		LegalComments:  esbuild.LegalCommentsNone,
	})
	body, ok := strings.CutPrefix(string(result.Code), opening+"\n  \"use strict\";")
	if !ok {
		return nil, Output{}
	}
	body = strings.TrimSuffix(body, "}\n")
	statements, balanced := split(body)
	if !balanced || slices.ContainsFunc(statements, func(s statement) bool { return s.usesModules }) {
		return nil, Output{}
	}
	script := &printed{prelude: "\n", body: body, statements: statements}
	return script, Output{Map: string(result.Map), Names: Names{in.Name}}
}
