package images

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// behind gives the programs that dir/name may stand for, best first. Version managers and npm put
// scripts on the PATH. To run one would run whatever a project's files select, so their layouts are read instead.
func behind(dir, name string) []string {
	program := filepath.Join(dir, name)
	manager := filepath.Dir(dir)
	switch {
	case filepath.Base(dir) == "shims":
		// pyenv and nodenv: the global version. Else, as for asdf and mise, the newest.
		var chosen []string
		for _, version := range words(filepath.Join(manager, "version")) {
			if version == "system" {
				return chosen
			}
			chosen = append(chosen, filepath.Join(manager, "versions", version, "bin", name))
		}
		return slices.Concat(chosen, newestFirst(manager, "versions/*/bin/"+name), newestFirst(manager, "installs/*/*/bin/"+name))
	case filepath.Base(manager) == ".volta":
		return newestFirst(manager, "tools/image/*/*/bin/"+name)
	}
	resolved, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil
	}
	// npm's launchers, and the package for this platform that each would start.
	platform := "linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	switch pkg := filepath.Dir(resolved); {
	case strings.HasSuffix(resolved, "/deno/bin.cjs"):
		return inPackages(pkg, "@deno/"+platform+"-glibc/deno")
	case strings.HasSuffix(resolved, "/typescript/bin/tsc"):
		return inPackages(filepath.Dir(pkg), "@typescript/typescript-"+platform+"/lib/tsc")
	}
	return []string{resolved}
}

// inPackages gives where a package's dependency lies: within it, or beside it.
func inPackages(pkg, file string) []string {
	return []string{filepath.Join(pkg, "node_modules", file), filepath.Join(filepath.Dir(pkg), file)}
}

func newestFirst(dir, pattern string) []string {
	programs := glob(dir, pattern)
	slices.SortFunc(programs, func(a, b string) int { return slices.Compare(numbers(b), numbers(a)) })
	return programs
}

func numbers(text string) (all []int) {
	for digits := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits) // too long a number sorts as the largest
		all = append(all, n)
	}
	return all
}

// glob matches beneath dir, whose own name is not a pattern.
func glob(dir, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern) // our patterns are well formed
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches
}

// words reads a settings file, if there is one, and is not held up by a pipe or a huge file in its place.
func words(path string) []string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 64<<10 {
		return nil
	}
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text))
}
