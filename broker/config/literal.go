package config

import (
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/config/jsonc"
	"mcpx.dev/mcpx/credentials"
)

// Literal is a value with a secret written out in it, as opposed to referred to.
type Literal struct {
	jsonc.Node
	// Secrets are the parts of its text that are secret, longest first.
	Secrets []string
}

// Literals finds them everywhere under n, since disabled and overridden servers have secrets too.
func Literals(n jsonc.Node) (found []Literal) {
	if secrets := literalSecrets(n); len(secrets) > 0 {
		return []Literal{{n, secrets}}
	}
	var args []string
	for i, element := range n.Elements() {
		args = append(args, element.Scalar())
		element.Name = optionBefore(args, i)
		found = append(found, Literals(element)...)
	}
	for member := range n.Members() {
		found = append(found, Literals(member)...)
	}
	return found
}

func literalSecrets(n jsonc.Node) []string {
	const elsewhere = "\x00"
	name, value := n.Name, n.Scalar()
	if name == "value" { // of an auth
		name = "secret"
	}
	written, err := credentials.Expand(value, func(ref credentials.Reference) (string, bool, error) {
		if strings.Contains(value, ref.Name+":-") {
			return "", false, nil // the default is written here
		}
		return elsewhere, true, nil
	})
	if err != nil {
		written = value
	}
	secrets := slices.DeleteFunc(credentials.SecretsUnder(name, written), func(secret string) bool {
		return len(secret) <= len("false") || strings.Contains(secret, "${") || !strings.Contains(value, secret)
	})
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

// optionBefore names an argument by the option that it follows, as in --api-key VALUE.
func optionBefore(args []string, at int) string {
	if at == 0 || !strings.HasPrefix(args[at-1], "-") || strings.Contains(args[at-1], "=") || strings.HasPrefix(args[at], "--") {
		return ""
	}
	return strings.TrimLeft(args[at-1], "-")
}
