// Package glob matches tool names against patterns in which * stands for any run of characters.
// Unlike path.Match, * crosses "/" (as in ns.resources/read) and no pattern is malformed.
package glob

import (
	"fmt"
	"strings"
)

// Pattern is a compiled pattern.
type Pattern struct{ literals []string }

// Reserved are the characters of other tools' patterns. Here they would match only themselves.
const Reserved = `,?[]{}|^\`

// Check refuses what is written for another kind of matching, since a filter that never matches looks like protection.
func Check(pattern string) error {
	switch {
	case strings.TrimSpace(pattern) != pattern || pattern == "":
		return fmt.Errorf("%q is empty or has spaces around it", pattern)
	case strings.ContainsAny(pattern, Reserved), pattern[0] == '/' && strings.HasSuffix(pattern, "/"):
		return fmt.Errorf("%q is not a pattern: * is the only wildcard, and several patterns make a list", pattern)
	}
	return nil
}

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
