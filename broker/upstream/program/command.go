package program

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"mcpx.dev/mcpx/broker/upstream/adapt"
)

// declaration is a tool as the config writes it.
type declaration struct {
	Description string           `json:"description"`
	Args        []jsontext.Value `json:"args"`
	Stdin       string           `json:"stdin"`
	Params      jsontext.Value   `json:"params"`
	Annotations jsontext.Value   `json:"annotations"`
}

// command is a declaration that has been checked.
type command struct {
	steps     []step
	stdin     template
	params    *jsonschema.Schema
	validator *jsonschema.Resolved
}

func newCommand(d declaration) (*command, error) {
	c := &command{params: new(jsonschema.Schema)}
	err := stdjson.Unmarshal(d.Params, c.params)
	if err == nil && c.params.Type != "object" {
		err = errors.New(`write a JSON Schema: {"type": "object", "properties": {…}}`)
	}
	if err == nil {
		c.validator, err = c.params.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	}
	if err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}

	c.stdin = parseTemplate(d.Stdin, c.params.Properties)
	used := c.stdin.parameters()
	for _, written := range d.Args {
		s, err := c.parseStep(written)
		if err != nil {
			return nil, fmt.Errorf("args: %w", err)
		}
		c.steps, used = append(c.steps, s), append(used, s.condition)
		for _, t := range s.words {
			used = append(used, t.parameters()...)
		}
	}
	for _, name := range c.parameters() {
		if !slices.Contains(used, name) {
			return nil, fmt.Errorf("the parameter %q is not used; write {%[1]s} in args or stdin", name)
		}
	}
	return c, nil
}

func (c *command) parseStep(written jsontext.Value) (step, error) {
	var group struct {
		If   string   `json:"if"`
		Args []string `json:"args"`
	}
	if written.Kind() == '"' {
		group.Args = []string{adapt.Text(written)}
	} else if err := json.Unmarshal(written, &group, json.RejectUnknownMembers(true)); err != nil || c.params.Properties[group.If] == nil {
		return step{}, fmt.Errorf(`%s is neither a string nor {"if": a parameter's name, "args": [strings]}`, written)
	}
	s := step{condition: group.If}
	for _, text := range group.Args {
		t := parseTemplate(text, c.params.Properties)
		if err := t.check(c.params.Properties); err != nil {
			return step{}, err
		}
		s.words = append(s.words, t)
	}
	return s, nil
}

func (c *command) parameters() []string { return slices.Sorted(maps.Keys(c.params.Properties)) }

// complete fills in defaults and checks the arguments. A program cannot be counted on to do that, as a server can.
func (c *command) complete(args adapt.Arguments) error {
	maps.DeleteFunc(args, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	values := map[string]any{}
	for name, schema := range c.params.Properties {
		if args[name] == nil && schema.Default != nil && string(schema.Default) != "null" {
			args[name] = jsontext.Value(schema.Default)
		}
		if args[name] != nil {
			var value any
			if err := json.Unmarshal(args[name], &value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			values[name] = value
		}
	}
	return c.validator.Validate(values)
}

// input gives standard input, on which an array is JSON like any other value.
func (c *command) input(args adapt.Arguments) (text string) {
	for i, piece := range c.stdin {
		if i%2 == 1 {
			piece = adapt.Text(args[piece])
		}
		text += piece
	}
	return text
}
