package credentials

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"mcpx.dev/mcpx/credentials/redact"
)

// SecretsUnder returns what is secret in a value that stands under a name: all of it if the name
// says so, else any passwords and tokens inside it.
func SecretsUnder(name, value string) []string {
	if IsSecretName(name) && !isPath(value) {
		return SecretsOf(value)
	}
	return secretsInside(value)
}

// SecretsOfVariable is SecretsUnder for a referenced variable, where looking random is enough too.
func SecretsOfVariable(name, value string) []string {
	secrets := SecretsUnder(name, value)
	if isPath(value) || namesPublicID(name) {
		return secrets
	}
	pieces := []string{value}
	if strings.Contains(value, "://") {
		pieces = strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("/:@.?&=#", r) })
	}
	return append(secrets, slices.DeleteFunc(pieces, func(piece string) bool { return !looksRandom(piece) })...)
}

// SecretsOf returns a value that is known to be secret, and the parts of it that a server may repeat alone.
func SecretsOf(value string) []string { return append(credentialIn(value), secretsInside(value)...) }

// credentialIn leaves out the scheme of an Authorization header.
func credentialIn(value string) []string {
	value = strings.TrimSpace(value)
	scheme, rest, _ := strings.Cut(value, " ")
	switch strings.ToLower(scheme) {
	case "bearer", "token", "apikey", "bot":
		value = strings.TrimSpace(rest)
	case "basic":
		if pair, err := base64.StdEncoding.DecodeString(rest); err == nil {
			user, password, _ := strings.Cut(string(pair), ":")
			return append(SecretsOfLogin(user, password), rest)
		}
	}
	secrets := []string{value}
	// The lines of a private key, or the values in a cookie.
	for piece := range strings.FieldsFuncSeq(value, func(r rune) bool { return unicode.IsSpace(r) || r == ';' || r == '=' }) {
		if piece != value && looksRandom(piece) {
			secrets = append(secrets, piece)
		}
	}
	return secrets
}

// SecretsOfLogin returns what is secret in a basic-auth pair.
func SecretsOfLogin(user, password string) []string {
	secrets := []string{password}
	if len(password) < redact.MinLength {
		secrets = []string{user + ":" + password}
	}
	if looksRandom(user) { // some services take the key as the user
		secrets = append(secrets, user)
	}
	return secrets
}

// secretsInside looks into JSON objects, URLs, header lines, options and connection strings.
func secretsInside(value string) (secrets []string) {
	var object map[string]any
	if strings.HasPrefix(value, "{") && json.Unmarshal([]byte(value), &object) == nil {
		return secretsInObject(object)
	}
	if name, rest, found := strings.Cut(value, ":"); found && !strings.ContainsAny(name, " /") && !strings.HasPrefix(rest, "//") {
		if name = name[strings.LastIndex(name, "=")+1:]; IsSecretName(name) && !isPath(rest) {
			secrets = credentialIn(rest)
		}
	}
	for field := range strings.FieldsSeq(value) {
		secrets = append(secrets, loginInURL(field)...)
		for pair := range strings.FieldsFuncSeq(field, func(r rune) bool { return r == ';' || r == '&' || r == '?' }) {
			name, rest, _ := strings.Cut(pair, "=")
			if rest = strings.Trim(rest, `"'`); rest != "" && IsSecretName(name) && !isPath(rest) {
				secrets = append(secrets, rest, unescaped(rest))
			}
		}
	}
	return secrets
}

func secretsInObject(object map[string]any) (secrets []string) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch member := object[name].(type) {
		case string:
			secrets = append(secrets, SecretsUnder(name, member)...)
		case map[string]any:
			secrets = append(secrets, secretsInObject(member)...)
		}
	}
	return secrets
}

// loginInURL is more lenient than url.Parse, as the database drivers that read such URLs are.
func loginInURL(text string) []string {
	_, rest, _ := strings.Cut(text, "://")
	rest, _, _ = strings.Cut(rest, "?")
	at := strings.LastIndex(rest, "@")
	if at < 0 {
		return nil
	}
	user, password, hasPassword := strings.Cut(rest[:at], ":")
	port, _, hasPath := strings.Cut(password, "/")
	switch {
	case strings.Contains(user, "/"), hasPath && strings.Trim(port, "0123456789") == "":
		return nil // the @ is in the path
	case !hasPassword && !looksRandom(user):
		return nil
	}
	return append(SecretsOfLogin(unescaped(user), unescaped(password)), password)
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// IsSecretName reports whether a variable, header, option or parameter is named like a credential.
func IsSecretName(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 {
		return false
	}
	switch words[len(words)-1] {
	case "path", "file", "dir", "url", "uri", "endpoint", "name", "type", "header", "mode", "method", "prefix":
		return false // it says something about the credential
	case "auth", "pass":
		return true
	}
	return slices.ContainsFunc(words, func(word string) bool {
		switch word {
		case "key", "pat", "authorization", "cookie", "cookies", "credential", "credentials", "bearer", "jwt":
			return true
		case "pwd":
			return len(words) > 1 // alone, it is the working directory
		}
		return slices.ContainsFunc([]string{"token", "secret", "password", "passwd", "passphrase", "apikey", "accesskey", "secretkey", "privatekey"},
			func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

// namesPublicID picks out commits, tenants and the like, which look random and which results must keep.
func namesPublicID(name string) bool {
	words := wordsOf(name)
	return len(words) > 0 && slices.Contains([]string{"id", "sha", "commit", "digest"}, words[len(words)-1]) && !slices.Contains(words, "session")
}

// wordsOf splits X-Api-Key, API_KEY2 and apiKey alike.
func wordsOf(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// isPath asks the disk about an absolute one, because a key in base64 may start with a slash too.
func isPath(value string) bool {
	if strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || strings.HasPrefix(value, "~/") {
		return true
	}
	if !filepath.IsAbs(value) {
		return false
	}
	top, _, _ := strings.Cut(value[1:], "/")
	_, err := os.Stat("/" + top)
	return top != "" && err == nil
}

// looksRandom tells a generated token from words and numbers by how often the kind of character changes.
func looksRandom(value string) bool {
	if len(value) < 20 || strings.ContainsFunc(value, func(r rune) bool { return !isWord(r) && !strings.ContainsRune("-+/=.~:", r) }) {
		return false
	}
	changes := 0
	for i := 1; i < len(value); i++ {
		a, b := rune(value[i-1]), rune(value[i])
		if unicode.IsDigit(a) && unicode.IsLetter(b) || unicode.IsLetter(a) && unicode.IsDigit(b) || unicode.IsLower(a) && unicode.IsUpper(b) {
			changes++
		}
	}
	return changes >= min(len(value)/5+1, 8)
}
