package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config/jsonc"
	"mcpx.dev/mcpx/credentials"
	"mcpx.dev/mcpx/credentials/redact"
	"mcpx.dev/mcpx/policy/glob"
)

// reader turns the values of one server or grant into Go's, expanding references and noting secrets.
// Its methods carry on past a fault and give a zero value.
type reader struct {
	*builder
	file file
	// unusable is the first thing that this caller lacks. It costs only this server or grant.
	unusable error
	// everyones is set for a server that all principals share.
	everyones *redact.Redactor
}

func (b *builder) reader(f file) *reader { return &reader{builder: b, file: f} }

func (r *reader) disable(n jsonc.Node, err error) {
	if r.unusable == nil {
		failure := n.Errorf("%s", r.config.Redactor.String(err.Error()))
		failure.Hint = api.AsFailure(err, api.KindUsage).Hint
		r.unusable = failure
	}
}

// bad reports a wrong value: a fault of the file if it is written there, else of what it refers to.
func (r *reader) bad(n jsonc.Node, format string, args ...any) {
	if strings.Contains(n.Scalar(), "${") {
		r.disable(n, api.Failf(api.KindUsage, format, args...))
	} else {
		r.reject(n.Errorf(format, args...))
	}
}

func (r *reader) object(n jsonc.Node) jsonc.Node {
	if n.Exists() && n.Kind() != '{' {
		r.reject(n.Errorf("%q must be an object, in { }", n.Name))
	}
	return n
}

func (r *reader) only(n jsonc.Node, keys []string) {
	for member := range n.Members() {
		if !slices.Contains(keys, member.Name) {
			r.reject(member.Errorf("unknown key %q in %q", member.Name, n.Name).WithHint("the keys are %s", strings.Join(keys, ", ")))
		}
	}
}

func (r *reader) text(n jsonc.Node) string { return r.textUnder("", n) }

// textUnder reads a value that is a secret if name is named like one.
func (r *reader) textUnder(name string, n jsonc.Node) string {
	if n.Kind() == '{' || n.Kind() == '[' {
		r.reject(n.Errorf("%q must be text, in quotes", n.Name))
	}
	value, err := r.expand(name, n.Scalar())
	if err != nil {
		r.disable(n, err)
	}
	if strings.ContainsRune(value, 0) {
		r.bad(n, "%q holds a NUL character", n.Name)
	}
	r.noteSecrets(cmp.Or(name, n.Name), credentials.SecretsUnder(name, value))
	return value
}

// prose reads text for people, in which ${…} may well be a script's own template.
func (r *reader) prose(n jsonc.Node) string {
	defer func(before []Reference) { r.config.References = before }(r.config.References)
	attempt := r.reader(r.file)
	if text := attempt.text(n); attempt.unusable == nil {
		return text
	}
	return n.Scalar()
}

func (r *reader) noteSecrets(name string, secrets []string) {
	for _, secret := range secrets {
		r.config.Redactor.Add(name, secret)
		if r.everyones != nil {
			r.everyones.Add(name, secret)
		}
	}
}

// list is nil only when the value is absent.
func (r *reader) list(n jsonc.Node) []string {
	if !n.Exists() {
		return nil
	}
	if n.Kind() != '[' {
		r.reject(n.Errorf(`%q must be a list, such as ["a", "b"]`, n.Name))
	}
	values := []string{}
	for i, element := range n.Elements() {
		values = append(values, element.Scalar())
		values[i] = r.textUnder(optionBefore(values, i), element)
	}
	return values
}

// patterns reads a list of tools.
func (r *reader) patterns(n jsonc.Node) []string {
	patterns := r.list(n)
	for i, element := range n.Elements() {
		if err := glob.Check(patterns[i]); err != nil {
			r.bad(element, "%v", err)
		}
	}
	return patterns
}

func (r *reader) table(n jsonc.Node) map[string]string {
	values := map[string]string{}
	for member := range r.object(n).Members() {
		if member.Name == "" || strings.ContainsAny(member.Name, "=\x00\r\n") {
			r.reject(member.Errorf("%q cannot be a name in %q", member.Name, n.Name))
		}
		values[member.Name] = r.textUnder(member.Name, member)
	}
	return values
}

func (r *reader) choice(n jsonc.Node, choices []string) string {
	value := r.text(n)
	if n.Exists() && !slices.Contains(choices, value) {
		r.bad(n, "%q must be one of %s", n.Name, strings.Join(choices, ", "))
	}
	return value
}

func (r *reader) flag(n jsonc.Node, otherwise bool) bool {
	return parsed(r, n, otherwise, func(text string) (bool, error) {
		value, err := strconv.ParseBool(text)
		if err != nil {
			return otherwise, errors.New("write true or false")
		}
		return value, nil
	})
}

func (r *reader) count(n jsonc.Node, least, otherwise int) int {
	return parsed(r, n, otherwise, func(text string) (int, error) {
		value, err := strconv.Atoi(text)
		if err != nil || value < least {
			return 0, fmt.Errorf("write a whole number, %d or more", least)
		}
		return value, nil
	})
}

func parsed[T any](r *reader, n jsonc.Node, otherwise T, parse func(string) (T, error)) T {
	if !n.Exists() {
		return otherwise
	}
	value, err := parse(r.text(n))
	if err != nil {
		r.bad(n, "%q: %v", n.Name, err)
		return otherwise
	}
	return value
}
