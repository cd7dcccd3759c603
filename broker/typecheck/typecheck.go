// Package typecheck checks a script against the tools' types, with TypeScript's own compiler in a container.
package typecheck

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

// Project is what is checked.
type Project struct {
	Name, Source string            // the script
	Files        map[string]string // what it imports, by clean relative path
	Client       string            // the text of mcpx-client.ts
}

const (
	sourceDir = "src/"
	maxOutput = 4 * limits.MiB
	maxShown  = 5
)

// ErrUnfinished says that the compiler stopped before it had checked everything. Its container's exit says why.
var ErrUnfinished = errors.New("the type checker did not finish")

// Check gives a project to the container of images.TypeChecker. Type errors come back as one *api.Failure.
func Check(container io.ReadWriter, p Project) error {
	files, entry := p.layout()
	head, err := json.Marshal(files)
	if err != nil {
		return err
	}
	if wire.NewWriter(container).Write(wire.Frame{Type: wire.Run, Head: head}) != nil {
		return ErrUnfinished
	}
	output, _ := io.ReadAll(io.LimitReader(container, maxOutput)) // how it ended is judged by what it printed
	return judge(string(output), entry, p.Name)
}

// platform declares the globals that every runtime has, and that TypeScript's own libraries lack,
// and finds the client under any path that a script imports it from.
const platform = `declare var process: any, Deno: any, Bun: any, Buffer: any, require: any, global: any, setImmediate: any, clearImmediate: any;
type Buffer = any;
interface ImportMeta { main: boolean }
declare module "*mcpx-client" { export * from "mcpx"; export { default } from "mcpx" }
declare module "*mcpx-client.ts" { export * from "mcpx"; export { default } from "mcpx" }
declare module "*mcpx-client.js" { export * from "mcpx"; export { default } from "mcpx" }
`

// layout gives the files for the container, and the script's place among them.
func (p Project) layout() (files map[string]string, entry string) {
	entry = sourceDir + p.Name
	if !slices.Contains([]string{".ts", ".mts", ".cts", ".js", ".mjs", ".cjs"}, path.Ext(entry)) || strings.Contains(path.Base(entry), ".d.") {
		entry = path.Join(path.Dir(entry), "script.mts")
	}
	config, _ := json.Marshal(map[string]any{ // strings always encode
		"files": []string{"platform.d.ts", "client.ts", entry},
		"compilerOptions": json.RawMessage(`{
			"strict": true, "useUnknownInCatchVariables": false, "allowUnreachableCode": true, "noEmit": true, "skipLibCheck": true,
			"target": "esnext", "lib": ["esnext", "webworker"], "types": [], "paths": {"mcpx": ["./client.ts"]},
			"module": "esnext", "moduleResolution": "bundler", "moduleDetection": "force", "allowImportingTsExtensions": true,
			"allowJs": true, "checkJs": true, "resolveJsonModule": true, "noUncheckedSideEffectImports": false}`),
	})
	files = map[string]string{"tsconfig.json": string(config), "platform.d.ts": platform, "client.ts": p.Client}
	for name, text := range p.Files {
		files[sourceDir+name] = text
	}
	files[entry] = p.Source
	return files, entry
}

// harmless reports whether a diagnostic is about something that a script may do.
func harmless(code int) bool {
	const topLevelReturn, noSuchModule, noNodeTypes, noNodeTypesEither = 1108, 2307, 2580, 2591
	implicitAny := 7005 <= code && code <= 7057
	return implicitAny || slices.Contains([]int{topLevelReturn, noSuchModule, noNodeTypes, noNodeTypesEither}, code)
}

var diagnostic = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:(\S.*?)\((\d{1,9}),\d+\): )?error TS(\d{1,9}): (.*(?:\n  .*)*)`)
})

// judge reads what the compiler printed. Silence is not success: it has to reach its closing statistics.
func judge(output, entry, name string) error {
	var failures []*api.Failure
	for _, match := range diagnostic().FindAllStringSubmatch(output, -1) {
		line, _ := strconv.Atoi(match[2])
		code, _ := strconv.Atoi(match[3])
		if harmless(code) {
			continue
		}
		file, authors := strings.CutPrefix(match[1], sourceDir)
		if !authors {
			return api.Failf(api.KindUnavailable, "the type checker cannot use the tools' types: %.500s", match[0]).
				WithHint("leave that server out with --ns, or run without --typecheck")
		}
		if match[1] == entry {
			file = name
		}
		failures = append(failures, &api.Failure{Kind: api.KindType, File: file, Line: line, Message: fmt.Sprintf("%.1000s", match[4])})
	}
	if len(failures) == 0 {
		if !strings.Contains(output, "\nTotal time:") {
			return ErrUnfinished
		}
		return nil
	}
	first := failures[0].WithHint("nothing was run; mcpx types shows what each tool takes and gives")
	for _, other := range failures[1:min(len(failures), maxShown)] {
		first.Message += "\n" + other.Text()
	}
	if len(failures) > maxShown {
		first.Message += fmt.Sprintf("\nand %d more", len(failures)-maxShown)
	}
	return first
}
