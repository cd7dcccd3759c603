package credentials

import (
	"errors"
	"strings"
)

// Reference is one ${…} in a value.
type Reference struct {
	Source string // what stands before the colon, as env, secret or file; empty in ${NAME}
	Name   string
}

func (r Reference) String() string {
	if r.Source == "" {
		return "${" + r.Name + "}"
	}
	return "${" + r.Source + ":" + r.Name + "}"
}

// UnsetError is a reference with no value and no default.
type UnsetError struct{ Reference }

func (e *UnsetError) Error() string { return e.String() + " is not set" }

// Hint says how to give it one.
func (e *UnsetError) Hint() string {
	switch e.Source {
	case "secret", "input":
		return "run: mcpx secret set " + e.Name
	case "file":
		return "create the file, or correct its path"
	}
	return "export " + e.Name + ", or write ${" + e.Name + ":-default}; $${ is a literal ${"
}

// Lookup gives a reference's value, if it has one.
type Lookup func(Reference) (value string, set bool, err error)

const maxNesting = 8

// Expand replaces each ${NAME}, ${source:NAME} and ${…:-default} in text. A default stands in for an
// unset or empty value and may hold references; a value never does. $${ is a literal ${.
func Expand(text string, lookup Lookup) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text, nil
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped {
			out.WriteString(literal + "${")
			text = after
			continue
		}
		end, err := closingBrace(after)
		if err != nil {
			return "", err
		}
		value, err := expandOne(after[:end], lookup)
		if err != nil {
			return "", err
		}
		out.WriteString(before + value)
		text = after[end+1:]
	}
}

func closingBrace(text string) (int, error) {
	depth := 1
	for i := range len(text) {
		switch text[i] {
		case '{':
			if depth++; depth > maxNesting {
				return 0, errors.New("references are nested too deeply")
			}
		case '}':
			if depth--; depth == 0 {
				return i, nil
			}
		}
	}
	return 0, errors.New("a ${ is never closed; write $${ for a literal one")
}

func expandOne(body string, lookup Lookup) (string, error) {
	body, fallback, hasFallback := strings.Cut(body, ":-")
	ref := Reference{Name: body}
	if source, name, found := strings.Cut(body, ":"); found {
		ref = Reference{source, name}
	}
	value, set, err := lookup(ref)
	switch {
	case err != nil:
		return "", err
	case hasFallback && value == "":
		return Expand(fallback, lookup)
	case !set:
		return "", &UnsetError{ref}
	}
	return value, nil
}
