package schema

import (
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// OneLine folds a server's text onto one line with no control characters, and cuts it after about limit bytes.
func OneLine(text string, limit int) string {
	var line strings.Builder
	gap := false
	for _, r := range text {
		switch {
		case unicode.IsSpace(r) || unicode.IsControl(r):
			gap = line.Len() > 0
			continue
		case line.Len() >= limit:
			return line.String() + "…"
		case gap:
			line.WriteByte(' ')
		}
		line.WriteRune(r)
		gap = false
	}
	return line.String()
}

// Quote gives text as a string literal of JavaScript or Python.
func Quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // bad UTF-8 is replaced
	return strings.NewReplacer("\u2028", `\u2028`, "\u2029", `\u2029`).Replace(string(quoted))
}

// Comment gives a line of text as a documentation comment that the text cannot end.
func Comment(line string) string { return "/** " + strings.ReplaceAll(line, "*/", `*\/`) + " */" }

// Key gives name as the key of a TypeScript property or method.
func Key(name string) string {
	if isIdentifier(name) {
		return name
	}
	return Quote(name)
}

func isIdentifier(name string) bool {
	return name != "" && !isDigit(rune(name[0])) && !strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && r != '_' && r != '$' })
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isAlphanumeric(r rune) bool { return isDigit(r) || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// pascal keeps the letters and digits of name, in PascalCase.
func pascal(name string) string {
	var out strings.Builder
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !isAlphanumeric(r) }) {
		out.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return out.String()[:min(out.Len(), 48)]
}
