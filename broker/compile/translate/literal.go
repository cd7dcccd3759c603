package translate

import (
	"cmp"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
)

// asExpression, put before an object or a function, makes the parser take it for an expression.
const asExpression = "0, "

// Each guess costs a parse.
const maxGuesses = 4

// literalStarts guesses where a last statement that is an object or a nameless function could start,
// at or before the line of the failure, if there is one. The parser judges each guess.
func literalStarts(source string, failure *api.Failure) []int {
	type guess struct{ at, indent int }
	var guesses []guess
	lines := lineStarts(source)
	for number, start := range lines[:len(lines)-1] {
		if failure != nil && number >= failure.Line {
			break
		}
		line := source[start:lines[number+1]]
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		for at := 0; at < len(line); {
			at = len(line) - len(strings.TrimLeft(line[at:], " \t"))
			if rest := line[at:]; strings.HasPrefix(rest, "{") || firstWord(strings.TrimPrefix(rest, "async ")) == "function" {
				guesses = append(guesses, guess{start + at, indent})
			}
			next := strings.IndexAny(line[at:], ";}")
			if next < 0 {
				break
			}
			at += next + 1
		}
	}
	slices.SortFunc(guesses, func(a, b guess) int { return cmp.Or(a.indent-b.indent, b.at-a.at) })
	starts := make([]int, min(len(guesses), maxGuesses))
	for i := range starts {
		starts[i] = guesses[i].at
	}
	return starts
}

// mayEndInObject reports whether the last statement is a block that could have been meant as an object.
func (p *printed) mayEndInObject() bool {
	last, ok := p.lastStatement()
	if !ok || last.text[0] != '{' {
		return false
	}
	// { if (x) { … } } is also an object, with a method named "if".
	first := firstWord(strings.TrimLeft(last.text, "{ \n"))
	return !slices.Contains(statementKeywords, first)
}

func (p *printed) endsInRepair() bool {
	last, ok := p.lastStatement()
	return ok && strings.HasPrefix(last.text, asExpression)
}
