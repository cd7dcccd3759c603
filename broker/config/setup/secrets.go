package setup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/config/jsonc"
	"mcpx.dev/mcpx/credentials"
)

type secret struct{ name, value string }

// withReferences replaces an entry's literal secrets with references, and returns the secrets that the store lacks.
func (e *Editor) withReferences(server string, entry []byte) (jsonc.Node, []secret, error) {
	doc, err := jsonc.Parse(server, entry)
	if err != nil {
		return jsonc.Node{}, nil, err
	}
	var secrets []secret
	var nodes []jsonc.Node
	var texts []string
	for _, literal := range config.Literals(doc.Root()) {
		text := literal.Scalar()
		for i, value := range literal.Secrets {
			at := strings.LastIndex(text, value)
			if login := strings.Index(text, ":"+value+"@"); login >= 0 {
				at = login + 1
			}
			if at < 0 || slices.ContainsFunc(literal.Secrets[:i], func(longer string) bool { return strings.Contains(longer, value) }) {
				continue
			}
			name, isNew, err := e.nameFor(server+"."+cmp.Or(literal.Name, "args"), value, secrets)
			if err != nil {
				return jsonc.Node{}, nil, err
			}
			if isNew {
				secrets = append(secrets, secret{name, value})
			}
			text = text[:at] + "${secret:" + name + "}" + text[at+len(value):]
		}
		nodes, texts = append(nodes, literal.Node), append(texts, text)
	}
	if doc, err = doc.Rewrite(nodes, texts); err != nil {
		return jsonc.Node{}, nil, err
	}
	return doc.Root(), secrets, nil
}

// nameFor picks a name that no other value has.
func (e *Editor) nameFor(wanted, value string, planned []secret) (name string, isNew bool, err error) {
	wanted = strings.Map(func(r rune) rune {
		if credentials.CheckName(string(r)) != nil {
			return '_'
		}
		return r
	}, wanted)
	wanted = wanted[:min(len(wanted), 100)]
	for n, name := 2, wanted; ; n, name = n+1, fmt.Sprintf("%s-%d", wanted, n) {
		if slices.ContainsFunc(planned, func(s secret) bool { return s.name == name }) {
			continue
		}
		held, err := e.Secrets.Get(e.Principal, name)
		if errors.Is(err, credentials.ErrNotFound) {
			return name, true, nil
		} else if err != nil || held == value {
			return name, false, err
		}
	}
}

// unsetSecrets lists the secrets that an entry refers to, with no default, and that the store lacks.
func (e *Editor) unsetSecrets(entry jsonc.Node) (names []string) {
	for _, ref := range references(entry) {
		if ref.Source != "secret" && ref.Source != "input" {
			continue
		}
		if _, err := e.Secrets.Get(e.Principal, ref.Name); errors.Is(err, credentials.ErrNotFound) && !slices.Contains(names, ref.Name) {
			names = append(names, ref.Name)
		}
	}
	return names
}

// references lists those under n that have no default.
func references(n jsonc.Node) (found []credentials.Reference) {
	_, _ = credentials.Expand(n.Scalar(), func(ref credentials.Reference) (string, bool, error) {
		if strings.Contains(n.Scalar(), ref.String()) {
			found = append(found, ref)
		}
		return "", true, nil
	})
	for _, child := range slices.AppendSeq(n.Elements(), n.Members()) {
		found = append(found, references(child)...)
	}
	return found
}
