package translate

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var statementKeywords = []string{
	"break", "class", "const", "continue", "debugger", "do", "else", "export", "for", "function",
	"if", "let", "return", "switch", "throw", "try", "var", "while",
}

func (s statement) isExpression() bool {
	word := firstWord(s.text)
	if rest, ok := strings.CutPrefix(strings.TrimPrefix(s.text, "await "), "using "); ok && strings.HasPrefix(rest[len(firstWord(rest)):], " = ") {
		return false
	}
	isLabel := word != "" && strings.HasPrefix(s.text[len(word):], ":")
	return !isLabel && s.text[0] != '{' && s.text[0] != ';' && !slices.Contains(statementKeywords, word) && s.function() == ""
}

// function gives the name of the function that s declares, if any.
func (s statement) function() string {
	rest := strings.TrimPrefix(s.text, "async ")
	if firstWord(rest) != "function" {
		return ""
	}
	return firstWord(strings.TrimLeft(rest[len("function"):], "* "))
}

// variable gives the first variable that s declares, if any, and the text from its value on.
func (s statement) variable() (name, value string) {
	keyword, rest, _ := strings.Cut(s.text, " ")
	if keyword != "const" && keyword != "let" && keyword != "var" {
		return "", ""
	}
	name = firstWord(rest)
	return name, strings.TrimPrefix(rest[len(name):], " = ")
}

// defines gives the name of the function that s makes and does not run, if any.
func (s statement) defines() string {
	if name, value := s.variable(); name != "" && !s.isList && isFunctionLiteral(value) {
		return name
	}
	return s.function()
}

var arrowHead = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:async )?\((?:[^()]|\([^()]*\))*\) => `)
})

// isFunctionLiteral tells a function from a call of one. expression ends with its statement's ";".
func isFunctionLiteral(expression string) bool {
	bare, parenthesised := strings.CutPrefix(expression, "(")
	if firstWord(strings.TrimPrefix(bare, "async ")) == "function" {
		lastLine := expression[strings.LastIndexByte(expression, '\n')+1:]
		closing := strings.TrimLeft(lastLine, " ")
		return parenthesised && closing == "});" || !parenthesised && closing == "};"
	}
	return strings.Contains(expression, ") => ") && arrowHead().MatchString(expression)
}
