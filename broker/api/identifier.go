package api

import "strings"

// Identifier is how scripts spell the name of a server or tool: characters outside
// [A-Za-z0-9_$] become _, a leading digit gets _ before it, and a reserved word _ after it.
func Identifier(name string) string {
	id := strings.Map(func(r rune) rune {
		if r == '$' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	switch {
	case id == "" || '0' <= id[0] && id[0] <= '9':
		return "_" + id
	case isReserved(id):
		return id + "_"
	}
	return id
}

// isReserved reports whether a JavaScript module cannot declare word.
func isReserved(word string) bool {
	switch word {
	case "arguments", "await", "break", "case", "catch", "class", "const", "continue", "debugger", "default",
		"delete", "do", "else", "enum", "eval", "export", "extends", "false", "finally", "for", "function", "if",
		"implements", "import", "in", "instanceof", "interface", "let", "new", "null", "package", "private",
		"protected", "public", "return", "static", "super", "switch", "this", "throw", "true", "try", "typeof",
		"var", "void", "while", "with", "yield":
		return true
	}
	return false
}
