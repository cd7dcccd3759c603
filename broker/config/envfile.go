package config

import (
	"fmt"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config/jsonc"
	"mcpx.dev/mcpx/broker/config/locate"
	"mcpx.dev/mcpx/credentials"
)

// EnvFile is a file of NAME=value lines, as it was read.
type EnvFile struct {
	Path      string
	Variables map[string]string
	// Content is what trust goes by. It is no config's, so trusting one never trusts the other.
	Content []byte
}

// envFile gives the variables of the file that n names, if it names one.
func (r *reader) envFile(n jsonc.Node) map[string]string {
	if !n.Exists() {
		return map[string]string{}
	}
	file, err := r.readEnvFile(n)
	if err == nil && r.agentsMayWrite(n) {
		err = r.checkTrust(file.Path, file.Content)
	}
	if err != nil {
		r.disable(n, err)
		return map[string]string{}
	}
	for name, value := range file.Variables {
		r.noteSecrets(name, credentials.SecretsOfVariable(name, value))
	}
	return file.Variables
}

// agentsMayWrite reports whether an envFile is the project's. Its variables, such as NODE_OPTIONS,
// decide what runs as much as a command does.
func (r *reader) agentsMayWrite(n jsonc.Node) bool {
	followsCaller := strings.Contains(n.Scalar(), "${workspace") || strings.Contains(n.Scalar(), "PWD")
	return !r.options.System && r.origin.Config == "" && (r.file.Project != "" || followsCaller)
}

// readEnvFile takes a $ in a value as only a $, as VS Code does.
func (r *reader) readEnvFile(n jsonc.Node) (EnvFile, error) {
	name := r.text(n)
	text, err := r.secretFile(name)
	file := EnvFile{Path: r.absolute(name, r.base()), Variables: map[string]string{}, Content: []byte("envFile\n" + text)}
	if err == nil {
		err = parseEnv(text, func(name, value string) { file.Variables[name] = value })
	}
	if err != nil {
		return file, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return file, nil
}

// EnvFiles reads those of a config's that need trust at an origin, and can be read.
func EnvFiles(origin api.Origin, place locate.Place, doc *jsonc.Document) (files []EnvFile) {
	b := detached(origin, file{place, doc.Root()})
	r := b.reader(b.files[0])
	for _, entry := range Entries(doc.Root()) {
		if n := entry.Get("envFile"); n.Exists() && r.agentsMayWrite(n) {
			if file, err := r.readEnvFile(n); err == nil {
				files = append(files, file)
			}
		}
	}
	return files
}

func parseEnv(text string, set func(name, value string)) error {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	for rest := strings.TrimSpace(text); rest != ""; rest = strings.TrimSpace(rest) {
		line, next, _ := strings.Cut(rest, "\n")
		if line[0] == '#' {
			rest = next
			continue
		}
		name, value, ok := strings.Cut(line, "=")
		name, value = strings.TrimSpace(strings.TrimPrefix(name, "export ")), strings.TrimLeft(value, " \t")
		if quote := value[:min(1, len(value))]; quote == `"` || quote == "'" {
			value, next, ok = strings.Cut(rest[len(line)-len(value)+1:], quote)
			if quote == `"` {
				value = strings.ReplaceAll(value, `\n`, "\n")
			}
		} else {
			value, _, _ = strings.Cut(" "+value, " #")
			value = strings.TrimSpace(value)
		}
		if !ok || name == "" || strings.ContainsAny(name, " \t\"'") {
			before, _, _ := strings.Cut(text, rest)
			return fmt.Errorf("line %d is not NAME=value, with any quotes closed", 1+strings.Count(before, "\n"))
		}
		set(name, value)
		rest = next
	}
	return nil
}
