package translate

import (
	"slices"
	"strings"
)

// statement is a top-level statement of esbuild's output.
type statement struct {
	start, end  int
	previousEnd int // of the statement before it, which is also the end of a line
	text        string
	file        string   // in a bundle, the source that it came from
	calls       []string // the plain names that it calls or hands to a function, at any depth
	isList      bool     // it has a comma outside all brackets
	usesModules bool     // it mentions import or require
}

// split finds the top-level statements in code that esbuild printed, and says whether its brackets
// balance. It is no lexer for JavaScript at large: it relies on each statement ending its line with
// ";" or "}", and on spaces around every division.
func split(code string) (statements []statement, balanced bool) {
	var (
		open    []byte // brackets; '`' for a template's substitution
		current = statement{start: -1}
		file    string
		last    string // the previous token
	)
	for at := 0; at < len(code); {
		end, c := at+1, code[at]
		switch {
		case c == ' ' || c == '\n':
			if c == '\n' && len(open) == 0 && current.start >= 0 && (last == ";" || last == "}") {
				current.text = code[current.start:current.end]
				statements, current = append(statements, current), statement{start: -1, previousEnd: current.end}
			}
			at = end
			continue
		case strings.HasPrefix(code[at:], "//"):
			end = after(code, at, "\n") - 1
			if current.start < 0 {
				file = strings.TrimPrefix(code[at:end], "// ")
			}
			at = max(end, at+2)
			continue
		case strings.HasPrefix(code[at:], "/*"):
			at = after(code, at+2, "*/")
			continue
		case c == '"' || c == '\'':
			end = afterQuoted(code, at)
		case c == '/' && !isDivision(code[at:], last):
			end = afterRegexp(code, at)
		case c == '`' || c == '}' && len(open) > 0 && open[len(open)-1] == '`':
			if c == '}' {
				open = open[:len(open)-1]
			}
			if end = afterTemplateText(code, at); code[end-1] == '{' {
				open = append(open, '`')
			}
		case c == '(' || c == '[' || c == '{':
			open = append(open, c)
		case c == ')' || c == ']' || c == '}':
			if len(open) == 0 {
				return nil, false
			}
			open = open[:len(open)-1]
		case c == ',':
			current.isList = current.isList || len(open) == 0
		case strings.HasPrefix(code[at:], "..."):
			end = at + 3
		case strings.HasPrefix(code[at:], "++") || strings.HasPrefix(code[at:], "--"):
			end = at + 2
		case isWordByte(c):
			end = at + len(firstWord(code[at:]))
			if last == "." {
				last, current.end, at = "property", end, end // whatever its name, it is no keyword
				continue
			}
			current.note(code[at:end], last, code[end:])
		}
		if current.start < 0 {
			current.start, current.file = at, file
		}
		last, current.end, at = code[at:end], end, end
	}
	return statements, len(open) == 0 && current.start < 0
}

func (s *statement) note(word, before, rest string) {
	s.usesModules = s.usesModules || word == "import" || word == "require"
	isHandedOn := (before == "(" || before == ",") && (strings.HasPrefix(rest, ")") || strings.HasPrefix(rest, ","))
	if isHandedOn || before != "function" && (strings.HasPrefix(rest, "(") || strings.HasPrefix(rest, ".call(") || strings.HasPrefix(rest, ".apply(")) {
		s.calls = append(s.calls, word)
	}
}

var wordsBeforeOperands = []string{
	"await", "case", "delete", "do", "else", "extends", "in", "instanceof", "new", "of", "return", "throw", "typeof", "void", "yield",
}

func isDivision(rest, last string) bool {
	if last == "" || !strings.HasPrefix(rest, "/ ") && !strings.HasPrefix(rest, "/= ") {
		return false
	}
	end := last[len(last)-1]
	if isWordByte(end) {
		return !slices.Contains(wordsBeforeOperands, last)
	}
	return strings.IndexByte(")]}\"'`", end) >= 0 || last == "++" || last == "--" || end == '/' && len(last) > 1
}

func after(code string, from int, closing string) int {
	if i := strings.Index(code[from:], closing); i >= 0 {
		return from + i + len(closing)
	}
	return len(code)
}

func afterQuoted(code string, start int) int {
	return afterUnescaped(code, start, func(at int) bool { return code[at] == code[start] })
}

func afterRegexp(code string, start int) int {
	inClass := false
	return afterUnescaped(code, start, func(at int) bool {
		inClass = code[at] == '[' || inClass && code[at] != ']'
		return code[at] == '/' && !inClass
	})
}

func afterTemplateText(code string, start int) int {
	end := afterUnescaped(code, start, func(at int) bool { return code[at] == '`' || strings.HasPrefix(code[at:], "${") })
	if code[end-1] == '$' && end < len(code) {
		end++
	}
	return end
}

func afterUnescaped(code string, start int, closes func(at int) bool) int {
	for at := start + 1; at < len(code); at++ {
		if code[at] == '\\' {
			at++
		} else if closes(at) {
			return at + 1
		}
	}
	return len(code)
}

// esbuild writes what is not ASCII in a name as an escape.
func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c == '\\' || c == '#'
}

func firstWord(text string) string {
	for i := range len(text) {
		if !isWordByte(text[i]) {
			return text[:i]
		}
	}
	return text
}
