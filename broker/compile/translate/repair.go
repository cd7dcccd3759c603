package translate

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

type edit struct {
	start, end int
	text       string
}

// repair rewrites, at the places that esbuild's messages give, what a module may not hold (return)
// and what a function may not (import.meta, an import() left for run time). It keeps every line where
// it is, and reports whether it changed anything.
func (g *graph) repair(messages []esbuild.Message, returnMark string) bool {
	edits := map[int][]edit{}
	lines := map[int][]int{}
	for _, message := range messages {
		file, ok := g.names.index(message.Location)
		if !ok {
			continue
		}
		if lines[file] == nil {
			lines[file] = lineStarts(g.sources[file])
		}
		start := lines[file][message.Location.Line-1] + message.Location.Column
		end := start + message.Location.Length
		var text string
		switch found := g.sources[file][start:end]; {
		case file == 0 && strings.HasPrefix(message.Text, "Top-level return"):
			// It passes through the bundler as a throw of the same shape.
			if text = returnMark + ","; returnsNothing().MatchString(g.sources[file][end:]) {
				text += "void 0"
				if rest := strings.TrimLeft(g.sources[file][end:], " \t"); !strings.HasPrefix(rest, ";") {
					text += ";"
				}
			}
		case message.ID == "empty-import-meta" && found == "import.meta":
			location := url.URL{Scheme: "file", Path: "/" + g.names[file]}
			text = fmt.Sprintf("Object({main:%t,url:%q})", file == 0 && g.in.Export == "", &location)
		case message.ID == "unsupported-dynamic-import" && found == "import":
			text = "__mcpx.import"
		default:
			continue
		}
		edits[file] = append(edits[file], edit{start, end, text})
	}
	for file, fileEdits := range edits {
		g.sources[file] = apply(g.sources[file], fileEdits)
	}
	return len(edits) > 0
}

// returnsNothing matches what follows a return that has no value.
var returnsNothing = sync.OnceValue(func() *regexp.Regexp {
	const lineBreak = `\r\n\x{2028}\x{2029}`
	const commentText = `/\*(?:[^*` + lineBreak + `]|\*+[^*/` + lineBreak + `])*\**`
	return regexp.MustCompile(`^(?:[\t\v\f\pZ\x{FEFF}]|` + commentText + `\*/)*(?:[;}` + lineBreak + `]|$|//|` + commentText + `[` + lineBreak + `])`)
})

func apply(source string, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var edited strings.Builder
	at := 0
	for _, e := range slices.Compact(edits) {
		edited.WriteString(source[at:e.start])
		edited.WriteString(e.text)
		at = e.end
	}
	return edited.String() + source[at:]
}

// lineStarts gives the offset of each line as JavaScript counts them, and then the text's length.
func lineStarts(text string) []int {
	starts := []int{0}
	for at, r := range text {
		if r == '\n' || r == '\u2028' || r == '\u2029' || r == '\r' && !strings.HasPrefix(text[at:], "\r\n") {
			starts = append(starts, at+len(string(r)))
		}
	}
	return append(starts, len(text))
}
