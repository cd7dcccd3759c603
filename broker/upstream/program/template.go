package program

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"mcpx.dev/mcpx/broker/upstream/adapt"
)

// template is one word of a command line. Its even pieces are the config's own text, and its odd
// pieces name parameters.
type template []string

// parseTemplate takes {name} for a placeholder only if name is a parameter, so that jq's {a} and git's @{1} need no escaping.
func parseTemplate(text string, parameters map[string]*jsonschema.Schema) template {
	t := template{""}
	for i, piece := range strings.Split(text, "{") {
		if name, rest, closed := strings.Cut(piece, "}"); i > 0 && closed && parameters[name] != nil {
			t = append(t, name, rest)
		} else if i > 0 {
			t[len(t)-1] += "{" + piece
		} else {
			t[0] = piece
		}
	}
	return t
}

func (t template) parameters() (names []string) {
	for i := 1; i < len(t); i += 2 {
		names = append(names, t[i])
	}
	return names
}

// check refuses a template in which a value would spell an option's name.
func (t template) check(parameters map[string]*jsonschema.Schema) error {
	opening := t[0]
	if len(t) == 1 || !strings.HasPrefix(opening, "-") || strings.Contains(opening, "=") || isChosen(parameters[t[1]]) {
		return nil
	}
	if opening == "-" || strings.HasPrefix(opening, "--") {
		return fmt.Errorf("after %q, {%s} would name an option; write --option={%[2]s}, or give it an enum", opening, t[1])
	}
	return nil
}

// isChosen reports whether a parameter's values are all the config's own.
func isChosen(schema *jsonschema.Schema) bool {
	// items says nothing of a value that is no array.
	onlyItems := schema.Type == "array" && schema.PrefixItems == nil && schema.Items != nil
	return len(schema.Enum) > 0 || schema.Const != nil || onlyItems && len(schema.Items.Enum) > 0
}

// expand gives no word if a parameter is absent, one for each item if one is an array, and else one.
func (t template) expand(args adapt.Arguments) ([]string, error) {
	words, repeated := []string{t[0]}, false
	for i := 1; i < len(t); i += 2 {
		value := args[t[i]]
		if value == nil {
			return nil, nil
		}
		if value.Kind() != '[' {
			for w := range words {
				words[w] += adapt.Text(value) + t[i+1]
			}
			continue
		}
		var items []jsontext.Value
		if err := json.Unmarshal(value, &items); err != nil || repeated {
			return nil, errors.New("only one of the values in an argument can be an array")
		}
		opening := words[0]
		words, repeated = nil, true
		for _, item := range items {
			words = append(words, opening+adapt.Text(item)+t[i+1])
		}
	}
	return words, nil
}

// step is words that are given together, if its condition is absent or names an argument that is present and not false.
type step struct {
	condition string
	words     []template
}

// commandLine fills in the arguments. Each value stays within one word, and only the config can start an option.
func (c *command) commandLine(args adapt.Arguments) (line []string, err error) {
	var optionsEnded, valueMissing bool
	for _, s := range c.steps {
		if value := args[s.condition]; s.condition != "" && (value == nil || value.Kind() == 'f') {
			continue
		}
		for _, t := range s.words {
			words, err := t.expand(args)
			if err != nil {
				return nil, err
			}
			if len(t) == 1 {
				optionsEnded = optionsEnded || !valueMissing && (t[0] == "--" || t[0] == "--end-of-options")
			} else if err := c.checkWords(t, words, optionsEnded); err != nil {
				return nil, fmt.Errorf("%s %w", strings.Join(t.parameters(), " or "), err)
			}
			// An option whose value was left out may take the next word for it, even "--".
			valueMissing = len(words) == 0 && len(line) > 0 && mayTakeNext(line[len(line)-1])
			line = append(line, words...)
		}
	}
	return line, nil
}

func (c *command) checkWords(t template, words []string, optionsEnded bool) error {
	chosen := !slices.ContainsFunc(t.parameters(), func(name string) bool { return !isChosen(c.params.Properties[name]) })
	for _, word := range words {
		switch {
		case strings.Contains(word, "\x00"):
			return errors.New("holds a NUL, which no argument of a program can")
		case optionsEnded || chosen:
		case t[0] == "" && strings.HasPrefix(word, "-"):
			return errors.New(`starts with "-", so the program would take it for an option`)
		case word == t[0] && mayTakeNext(word):
			return fmt.Errorf("is empty, so %s would take the next argument for its value", word)
		}
	}
	return nil
}

func mayTakeNext(word string) bool {
	return strings.HasPrefix(word, "-") && !strings.Contains(word, "=")
}
