package translate

import (
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
)

var scriptLanguages = []string{"js", "javascript", "mjs", "cjs", "node", "ts", "typescript", "mts", "jsx", "tsx"}

type codeBlock struct {
	language string
	line     int // of the opening fence
	code     string
	closed   bool
}

// unfence gives the script inside a Markdown fence, on the lines where it stood.
// A source with no fence is the script.
func unfence(source string) (string, *api.Failure) {
	blocks := codeBlocks(source)
	if len(blocks) == 0 {
		return unfenceLine(source), nil
	}
	scripts := slices.DeleteFunc(slices.Clone(blocks), func(b codeBlock) bool { return !slices.Contains(scriptLanguages, b.language) })
	if len(scripts) == 0 {
		scripts = slices.DeleteFunc(slices.Clone(blocks), func(b codeBlock) bool { return b.language != "" })
	}
	switch {
	case len(scripts) == 0:
		return "", failAt(blocks[0].line, "the code block is marked %q", blocks[0].language).
			WithHint("write the script in JavaScript or TypeScript")
	case len(scripts) > 1:
		return "", failAt(scripts[1].line, "there are %d code blocks, and it is not clear which to run", len(scripts)).
			WithHint("send one script, in one block or in none")
	case !scripts[0].closed:
		return "", failAt(scripts[0].line, "the code block is never closed").
			WithHint("the script may have been cut short; send all of it")
	}
	code, hadShebang := strings.CutPrefix(scripts[0].code, "#!")
	if hadShebang {
		code = "//" + code
	}
	return strings.Repeat("\n", scripts[0].line) + code, nil
}

// unfenceLine handles a fence that opens on the script's first line of code.
func unfenceLine(source string) string {
	before, rest, _ := strings.Cut(source, "```")
	code, closed := strings.CutSuffix(strings.TrimSpace(rest), "```")
	if !closed || strings.TrimSpace(before) != "" {
		return source
	}
	if language, afterLanguage, _ := strings.Cut(code, " "); slices.Contains(scriptLanguages, language) {
		code = afterLanguage
	}
	return before + code
}

func codeBlocks(source string) []codeBlock {
	if !strings.Contains(source, "```") && !strings.Contains(source, "~~~") {
		return nil
	}
	var (
		blocks            []codeBlock
		outside           surroundings
		fence             string
		number, at, start int
	)
	for line := range strings.Lines(source) {
		number, at = number+1, at+len(line)
		text := strings.TrimSpace(line)
		if fence != "" {
			// Models also put the last fence at the end of the last line of code.
			alone := strings.Trim(text, fence[:1]) == ""
			if strings.HasSuffix(text, fence) && (alone || strings.TrimSpace(source[at:]) == "") {
				block := &blocks[len(blocks)-1]
				block.code = strings.TrimRight(source[start:at-len(line)+strings.LastIndex(line, fence)], fence[:1])
				block.closed, fence = true, ""
			}
		} else if opening, language := openingFence(text); opening != "" && !outside.quoted() {
			fence, start = opening, at
			blocks = append(blocks, codeBlock{language: language, line: number})
		} else {
			outside.read(text)
		}
	}
	return blocks
}

func openingFence(line string) (fence, language string) {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", ""
	}
	info := strings.TrimLeft(line, line[:1])
	if strings.Contains(info, "`") {
		return "", ""
	}
	language, _, _ = strings.Cut(strings.TrimSpace(info), " ")
	return line[:len(line)-len(info)], strings.ToLower(language)
}

// surroundings follows the text outside fences, in case it is no prose but a script that shows
// an example in a comment or a template. Such an example must never run.
type surroundings struct{ inComment, inTemplate bool }

func (s *surroundings) quoted() bool { return s.inComment || s.inTemplate }

func (s *surroundings) read(line string) {
	opened, closed := strings.LastIndex(" "+line, " /*"), strings.LastIndex(line, "*/")
	if opened >= 0 || closed >= 0 {
		s.inComment = opened > closed
	}
	if (strings.Count(line, "`")-strings.Count(line, "\\`"))%2 == 1 {
		s.inTemplate = !s.inTemplate
	}
}

func failAt(line int, format string, args ...any) *api.Failure {
	failure := api.Failf(api.KindSyntax, format, args...)
	failure.Line = line
	return failure
}
