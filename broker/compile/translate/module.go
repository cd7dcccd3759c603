package translate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

// moduleMark makes a script a module, whatever else it holds.
const moduleMark = "export{};"

// parseAsModule bundles the script with the files that it imports.
func parseAsModule(in Input) (*printed, Output) {
	in.Source = moduleMark + in.Source
	graph := newGraph(in)
	// No source can hold its own hash.
	returnMark := fmt.Sprintf("throw __mcpx_%x", sha256.Sum256([]byte(in.Source)))
	result := graph.bundle()
	// Imports are followed only from a file with no error, so a repair can bring more to light.
	for len(graph.missing) == 0 && graph.repair(slices.Concat(result.Errors, result.Warnings), returnMark) {
		result = graph.bundle()
	}
	if len(result.Errors) > 0 {
		return nil, Output{Failure: graph.explain(result.Errors), Missing: graph.missingPaths()}
	}

	sourceMap, code := string(result.OutputFiles[0].Contents), string(result.OutputFiles[1].Contents)
	statements, balanced := split(code)
	if !balanced {
		failure := failAt(0, "the script's statements could not be told apart").WithHint("put regular expressions that start a statement in parentheses")
		failure.File = in.Name
		return nil, Output{Failure: failure}
	}
	script := &printed{prelude: graph.prelude()}
	if n := len(statements) - 1; n >= 0 && firstWord(statements[n].text) == "export" {
		script.exports = exportedNames(statements[n].text)
		code, statements = code[:statements[n].start], statements[:n]
	}
	asReturn := strings.NewReplacer(returnMark, fmt.Sprintf("%-*s0", len(returnMark)-1, "return"))
	for i := range statements {
		statements[i].text = asReturn.Replace(statements[i].text)
	}
	script.statements = slices.DeleteFunc(statements, func(s statement) bool { return s.file != sourceID(0) })
	script.body = asReturn.Replace(code)
	return script, Output{Map: sourceMap, Names: graph.names}
}

func (g *graph) bundle() esbuild.BuildResult {
	return esbuild.Build(esbuild.BuildOptions{
		AbsWorkingDir:  "/",
		EntryPoints:    []string{sourceID(0)},
		Outfile:        "script.js",
		Bundle:         true,
		Format:         esbuild.FormatESModule,
		Platform:       esbuild.PlatformNeutral,
		Target:         target,
		TreeShaking:    esbuild.TreeShakingFalse,
		TsconfigRaw:    "{}",
		Sourcemap:      esbuild.SourceMapExternal,
		SourcesContent: esbuild.SourcesContentExclude,
		LegalComments:  esbuild.LegalCommentsNone,
		Banner:         map[string]string{"js": " "}, // a line for the header
		Plugins:        []esbuild.Plugin{{Name: "mcpx", Setup: g.attach}},
		Supported:      map[string]bool{"import-meta": false, keptAsWritten: true},
		LogOverride: map[string]esbuild.LogLevel{
			"empty-import-meta":          esbuild.LogLevelWarning,
			"unsupported-dynamic-import": esbuild.LogLevelWarning,
		},
	})
}

// exportedNames reads `export { a, b as default };`, which esbuild prints with a name on each line.
func exportedNames(clause string) map[string]string {
	names := map[string]string{}
	for line := range strings.Lines(clause) {
		if item, ok := strings.CutPrefix(line, "  "); ok {
			local, exported, renamed := strings.Cut(strings.TrimRight(item, ",\n"), " as ")
			if !renamed {
				exported = local
			}
			names[strings.Trim(exported, `"`)] = local
		}
	}
	return names
}
