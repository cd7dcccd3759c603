package translate

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

// Names lists a script's files, the script first. esbuild knows them only by number, so that it
// reads no meaning into a name and escapes none.
type Names []string

const (
	fileNamespace      = "source"
	generatedNamespace = "mcpx"
)

func sourceID(index int) string { return fileNamespace + ":" + strconv.Itoa(index) }

// Of gives the name of one of a source map's sources. Code that is not the author's has none.
func (n Names) Of(source string) (string, bool) {
	if index, ok := n.index(&esbuild.Location{File: source}); ok {
		return n[index], true
	}
	return "", false
}

func (n Names) index(location *esbuild.Location) (int, bool) {
	if location == nil {
		return 0, false
	}
	number, ok := strings.CutPrefix(location.File, fileNamespace+":")
	index, err := strconv.Atoi(number)
	return index, ok && err == nil && index >= 0 && index < len(n)
}

// graph answers all of esbuild's questions about imports, so that it never looks at a disk.
type graph struct {
	in      Input
	names   Names
	sources []string
	numbers map[string]int // by name; -1 for a path that is known to be no file

	mu       sync.Mutex
	missing  map[string]bool
	packages map[string]int // those imported statically, numbered as they were met
}

func newGraph(in Input) *graph {
	g := &graph{
		in: in, names: Names{in.Name}, sources: []string{in.Source},
		numbers: map[string]int{}, missing: map[string]bool{}, packages: map[string]int{},
	}
	for _, name := range in.Absent {
		g.numbers[name] = -1
	}
	for _, name := range slices.Sorted(maps.Keys(in.Files)) {
		g.numbers[name] = len(g.names)
		g.names, g.sources = append(g.names, name), append(g.sources, in.Files[name])
	}
	g.numbers[in.Name] = 0
	return g
}

func (g *graph) attach(build esbuild.PluginBuild) {
	build.OnResolve(esbuild.OnResolveOptions{Filter: "^"}, func(args esbuild.OnResolveArgs) (esbuild.OnResolveResult, error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.resolve(args), nil
	})
	build.OnLoad(esbuild.OnLoadOptions{Filter: "^"}, func(args esbuild.OnLoadArgs) (esbuild.OnLoadResult, error) {
		if args.Namespace == generatedNamespace {
			code := args.PluginData.(string)
			return esbuild.OnLoadResult{Contents: &code}, nil
		}
		index, err := strconv.Atoi(args.Path)
		return esbuild.OnLoadResult{Contents: &g.sources[index], Loader: loaderFor(g.names[index])}, err
	})
}

// esbuild's wrapper for a CommonJS module keeps its prototype, which here answers for any name.
const clientModule = `module.exports = Object.create(new Proxy({}, {get: (_, name) => globalThis[name]}),
	{__esModule: {value: true}, default: {value: globalThis.tools, enumerable: true}})`

func (g *graph) resolve(args esbuild.OnResolveArgs) esbuild.OnResolveResult {
	specifier := args.Path
	isRelative := specifier == "." || specifier == ".." || strings.HasPrefix(specifier, "./") || strings.HasPrefix(specifier, "../")
	switch {
	case args.Kind == esbuild.ResolveEntryPoint:
		return esbuild.OnResolveResult{Namespace: fileNamespace, Path: "0"}
	case slices.Contains([]string{"mcpx-client", "mcpx-client.ts", "mcpx-client.js"}, path.Base(specifier)):
		return generated("client", clientModule)
	case isRelative:
		importer, _ := strconv.Atoi(args.Importer)
		return g.resolveFile(specifier, path.Join(path.Dir(g.names[importer]), specifier))
	case args.Kind == esbuild.ResolveJSRequireCall || args.Kind == esbuild.ResolveJSRequireResolve:
		return esbuild.OnResolveResult{External: true}
	case args.Kind == esbuild.ResolveJSDynamicImport:
		// esbuild resolves a promise with the module, and a promise follows whatever has a then.
		return generated("later/"+specifier, "exports.then = (ok, fail) => __mcpx.import("+quote(specifier)+").then(ok, fail)")
	case !g.in.Modules:
		return refusal("use the globals, such as tools, or run the script with --runtime node", "the embedded runtime cannot import %q", specifier)
	}
	if _, seen := g.packages[specifier]; !seen {
		g.packages[specifier] = len(g.packages)
	}
	return generated("package/"+specifier, "module.exports = Object.defineProperty({...__mcpx_packages.get("+quote(specifier)+`)}, "__esModule", {value: true})`)
}

func (g *graph) resolveFile(specifier, name string) esbuild.OnResolveResult {
	if name == ".." || strings.HasPrefix(name, "../") {
		return refusal("move the file there, or pass its data with --input", "%q is outside the directory that the script may import from", specifier)
	}
	candidates := candidatesFor(name)
	unknown := false
	for _, candidate := range candidates {
		index, known := g.numbers[candidate]
		if !known {
			g.missing[candidate], unknown = true, true
		} else if index >= 0 && !unknown {
			return esbuild.OnResolveResult{Namespace: fileNamespace, Path: strconv.Itoa(index)}
		}
	}
	if unknown {
		return refusal("only a script that is run from a file, with mcpx run, can import other files", "cannot import %q", specifier)
	}
	return refusal("looked for "+strings.Join(candidates, ", ")+"; pass other kinds of file with --input", "cannot find %q", specifier)
}

// candidatesFor lists the files that an import may mean, the likeliest first. Only code and JSON can be imported.
func candidatesFor(name string) []string {
	switch extension := path.Ext(name); extension {
	case ".ts", ".mts", ".cts", ".json":
		return []string{name}
	case ".js", ".mjs", ".cjs":
		return []string{name, strings.TrimSuffix(name, "js") + "ts"}
	}
	index := path.Join(name, "index")
	if name == "." {
		return []string{index + ".ts", index + ".js"}
	}
	return []string{name + ".ts", name + ".js", name + ".json", index + ".ts", index + ".js"}
}

func loaderFor(name string) esbuild.Loader {
	switch path.Ext(name) {
	case ".js", ".mjs", ".cjs":
		return esbuild.LoaderJS
	case ".json":
		return esbuild.LoaderJSON
	}
	return esbuild.LoaderTS
}

func (g *graph) missingPaths() []string { return slices.Sorted(maps.Keys(g.missing)) }

// prelude gives the bundle its require, and loads the packages that it imports.
func (g *graph) prelude() string {
	var prelude strings.Builder
	prelude.WriteString("var require=(name)=>__mcpx.require(name),__mcpx_packages=new Map;")
	for _, name := range slices.SortedFunc(maps.Keys(g.packages), func(a, b string) int { return g.packages[a] - g.packages[b] }) {
		fmt.Fprintf(&prelude, "__mcpx_packages.set(%s,await __mcpx.import(%[1]s));", quote(name))
	}
	return prelude.String()
}

// The name is escaped so that it neither ends in an extension that esbuild knows nor breaks a comment.
func generated(name, code string) esbuild.OnResolveResult {
	return esbuild.OnResolveResult{Namespace: generatedNamespace, Path: quote(name), PluginData: code}
}

func refusal(hint, format string, args ...any) esbuild.OnResolveResult {
	return esbuild.OnResolveResult{Errors: []esbuild.Message{{Text: fmt.Sprintf(format, args...), Notes: []esbuild.Note{{Text: hint}}}}}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}
