package run

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/limits"
	"mcpx.dev/mcpx/policy/glob"
)

// What is remembered for each principal. Scripts stay in memory: writing each down would cost every run.
const (
	recentRuns  = 200
	recentBytes = 2 * limits.MiB
)

// recent holds the scripts that have lately succeeded, so that one can be saved.
type recent struct {
	mu   sync.Mutex
	runs map[string][]remembered // by principal, oldest first
}

type remembered struct {
	id, name, source string
	runtime, export  string
	imports          bool
	needs            []string
	size             int
}

func (r *recent) remember(principal string, request api.ExecRequest, result *api.Result) {
	run := remembered{
		id: result.RunID, name: request.Name, source: request.Source, runtime: result.Runtime, export: request.Options.Export,
		imports: len(request.Files) > 0, needs: needsOf(result.Calls),
	}
	for _, text := range append([]string{run.source, run.name, run.export}, run.needs...) {
		run.size += len(text)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runs == nil {
		r.runs = map[string][]remembered{}
	}
	runs := append(r.runs[principal], run)
	oldest := len(runs) - 1
	for size := run.size; oldest > 0 && len(runs)-oldest < recentRuns; oldest-- {
		if size += runs[oldest-1].size; size > recentBytes {
			break
		}
	}
	clear(runs[:oldest])
	r.runs[principal] = runs[oldest:]
}

// needsOf gives policy's patterns for the calls that were not denied.
func needsOf(calls []api.Receipt) []string {
	needs, seen := []string{}, map[api.Receipt]bool{}
	for _, call := range calls {
		if call.DurationMs = 0; seen[call] || call.Status == api.CallDenied || call.Server == "" {
			continue
		}
		seen[call] = true
		name := call.Server + "." + call.Tool
		pattern := strings.Map(func(r rune) rune {
			if !unicode.IsGraphic(r) || unicode.IsSpace(r) || strings.ContainsRune(glob.Reserved+`"'#`, r) {
				return '*' // a pattern cannot spell these
			}
			return r
		}, name)
		// A call that failed may have a name that the script made up.
		if call.Status == api.CallOK || !strings.Contains(pattern, "*") {
			needs = append(needs, pattern)
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

func (r *recent) find(principal, id string) (remembered, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range slices.Backward(r.runs[principal]) {
		if id == run.id || id == "last" {
			return run, true
		}
	}
	return remembered{}, false
}

// Recall gives the script of a recent run, with the tools that it used declared as its needs.
func (rn *Runner) Recall(caller api.Caller, request api.RecallRequest) (api.RecalledScript, error) {
	run, found := rn.recent.find(caller.Principal, request.Run)
	if !found {
		return api.RecalledScript{}, api.Failf(api.KindUsage, "the broker remembers no script that succeeded as run %.40q", request.Run).
			WithHint("it keeps the latest, until it stops; run the script again, then save `last`")
	} else if run.imports {
		return api.RecalledScript{}, api.Failf(api.KindUsage, "%s imports other files", run.name).WithHint("copy them all into .mcpx/scripts")
	}
	script := api.RecalledScript{Extension: ".ts", Needs: run.needs}
	comment := "// "
	if extension := path.Ext(run.name); extension == ".js" || extension == ".mjs" {
		script.Extension = extension
	}
	if run.runtime == "python" {
		script.Extension, comment = ".py", "# "
	} else if cmp.Or(run.runtime, images.Embedded) != images.Embedded {
		script.Flags = append(script.Flags, "--runtime="+run.runtime)
	}
	if run.export != "" {
		script.Flags = append(script.Flags, "--export="+run.export)
	}

	heading := strings.TrimSpace(comment+"mcpx:allow "+strings.Join(run.needs, ", ")) + "\n"
	if words := strings.Fields(request.Description); len(words) > 0 {
		heading = comment + strings.Join(words, " ") + "\n" + heading
	}
	opening, rest := "", strings.TrimRight(strings.TrimLeft(run.source, "\r\n"), "\n")+"\n"
	if strings.HasPrefix(rest, "#!") { // it must stay first
		end := strings.IndexByte(rest, '\n') + 1
		opening, rest = rest[:end], rest[end:]
	}
	script.Source = opening + heading + rest
	return script, nil
}
