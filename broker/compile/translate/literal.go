package translate

import (
	"cmp"
	"slices"
	"strings"
)

// asExpression, put before a last statement, makes the parser take it for an expression, and keep it.
const asExpression = "0, "

// Each guess costs a parse.
const maxGuesses = 4

// parseToTheEnd parses, and parses again if the script may end in an expression that was lost. At the start
// of a statement, JavaScript takes an object for a block and wants a function to have a name, and esbuild
// drops what it has folded to a constant, such as "a" + "b". Where that statement starts is a guess,
// which the parser judges. It also gives the source that it settled on.
func parseToTheEnd(in Input) (*printed, Output, string) {
	script, out := parse(in)
	source := in.Source
	var starts []int
	accept := (*printed).endsInRepair
	switch {
	case script == nil && (out.Missing != nil || out.Failure.File != in.Name):
	case script == nil:
		starts = literalStarts(source, out.Failure.Line)
	case script.mayEndInObject():
		starts = literalStarts(source, len(source))
	default:
		starts = constantStarts(source)
		if _, kept := script.lastStatement(); kept {
			// Something was kept, so the first statement is not a last one that was dropped.
			starts = slices.DeleteFunc(starts, func(start int) bool { return strings.TrimSpace(source[:start]) == "" })
		}
		accept = func(repaired *printed) bool { return repaired.endsInRepair() && repaired.extends(script) }
	}
	for _, start := range starts[:min(len(starts), maxGuesses)] {
		in.Source = source[:start] + asExpression + source[start:]
		if repaired, repairedOut := parse(in); repaired != nil && accept(repaired) || repairedOut.Missing != nil {
			return repaired, repairedOut, in.Source
		}
	}
	return script, out, source
}

// literalStarts guesses where an object or a nameless function starts, up to the given line, the likeliest first.
func literalStarts(source string, lastLine int) []int {
	type guess struct{ at, indent int }
	var guesses []guess
	lines := lineStarts(source)
	for number, start := range lines[:min(len(lines)-1, lastLine)] {
		line := source[start:lines[number+1]]
		places := statementStarts(line)
		for _, at := range places {
			if rest := line[at:]; strings.HasPrefix(rest, "{") || firstWord(strings.TrimPrefix(rest, "async ")) == "function" {
				guesses = append(guesses, guess{start + at, places[0]})
			}
		}
	}
	slices.SortFunc(guesses, func(a, b guess) int { return cmp.Or(a.indent-b.indent, b.at-a.at) })
	starts := make([]int, len(guesses))
	for i, g := range guesses {
		starts[i] = g.at
	}
	return starts
}

// constantStarts guesses where a constant expression at the end of source starts, the last first.
func constantStarts(source string) (starts []int) {
	lines := lineStarts(source)
	for number := len(lines) - 2; number >= 0 && len(starts) < maxGuesses; number-- {
		line := source[lines[number]:lines[number+1]]
		places := statementStarts(line)
		for _, at := range slices.Backward(places) {
			if startsConstant(line[at:]) {
				starts = append(starts, lines[number]+at)
			}
		}
		// Comments, and the later lines of an expression, start with one of these.
		if text := strings.TrimSpace(line); text != "" && !startsConstant(text) && strings.IndexByte("/*;?:&|=", text[0]) < 0 {
			break
		}
	}
	return starts
}

func startsConstant(text string) bool {
	return text != "" && strings.IndexByte("\"'`(!~+-.0123456789", text[0]) >= 0 ||
		slices.Contains([]string{"typeof", "void", "true", "false", "null", "undefined", "NaN", "Infinity"}, firstWord(text))
}

// statementStarts gives the places in a line where a statement could start.
func statementStarts(line string) (places []int) {
	for at := 0; ; {
		at = len(line) - len(strings.TrimLeft(line[at:], " \t"))
		places = append(places, at)
		next := strings.IndexAny(line[at:], ";}")
		if next < 0 {
			return places
		}
		at += next + 1
	}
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

// extends reports whether p is the other script with one statement more, rather than with one cut in two.
func (p *printed) extends(other *printed) bool {
	last, _ := p.lastStatement()
	rest := slices.DeleteFunc(slices.Clone(p.statements), func(s statement) bool { return s.start == last.start })
	return slices.EqualFunc(rest, other.statements, func(a, b statement) bool { return a.text == b.text })
}
