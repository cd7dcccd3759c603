// Package glob matches tool names against patterns in which * stands for any run of characters.
// Unlike path.Match, * crosses "/" (as in ns.resources/read) and no pattern is malformed.
package glob

import "strings"

// Pattern is a compiled pattern.
type Pattern struct{ literals []string }

// Compile splits a pattern once, for many matches.
func Compile(pattern string) Pattern { return Pattern{strings.Split(pattern, "*")} }

// Match reports whether the whole of name fits the pattern.
func (p Pattern) Match(name string) bool {
	last := len(p.literals) - 1
	rest, ok := strings.CutPrefix(name, p.literals[0])
	if !ok || last == 0 {
		return ok && rest == ""
	}
	for _, literal := range p.literals[1:last] {
		if _, rest, ok = strings.Cut(rest, literal); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, p.literals[last])
}

func (p Pattern) String() string { return strings.Join(p.literals, "*") }
