package config

import (
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/config/jsonc"
	"mcpx.dev/mcpx/credentials"
)

// LiteralSecrets returns the secrets that are written out in a value under a name, as opposed to referred to.
func LiteralSecrets(name, value string) []string {
	const elsewhere = "\x00"
	written, err := credentials.Expand(value, func(ref credentials.Reference) (string, bool, error) {
		if strings.Contains(value, ref.Name+":-") {
			return "", false, nil // the default is written here
		}
		return elsewhere, true, nil
	})
	if err != nil {
		written = value
	}
	return slices.DeleteFunc(credentials.SecretsUnder(name, written), func(secret string) bool {
		return secret == "" || strings.Contains(secret, elsewhere)
	})
}

// OptionBefore names an argument by the option that it follows, as in --api-key VALUE.
func OptionBefore(args []string, at int) string {
	if at == 0 || !strings.HasPrefix(args[at-1], "-") || strings.Contains(args[at-1], "=") || strings.HasPrefix(args[at], "--") {
		return ""
	}
	return strings.TrimLeft(args[at-1], "-")
}

// holdsSecret looks everywhere in a file, since disabled and overridden servers have secrets too.
func holdsSecret(n jsonc.Node) bool {
	name := n.Name
	if name == "value" { // of an auth
		name = "secret"
	}
	if n.Kind() == '"' {
		return len(LiteralSecrets(name, n.Scalar())) > 0 && (name != "auth" || !slices.Contains(authTypes, n.Scalar()))
	}
	var args []string
	for i, element := range n.Elements() {
		args = append(args, element.Scalar())
		element.Name = OptionBefore(args, i)
		if holdsSecret(element) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(n.Members()), holdsSecret)
}
