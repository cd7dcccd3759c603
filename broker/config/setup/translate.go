package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config/jsonc"
)

// object is an entry under construction.
type object map[string]any

// with sets a member, unless the value is absent or empty.
func (o object) with(key string, value any) object {
	if n, ok := value.(jsonc.Node); ok {
		value = json.RawMessage(n.JSON())
	}
	if text := string(encode(value)); text != "null" && text != "{}" && text != `""` {
		o[key] = value
	}
	return o
}

func encode(value any) []byte {
	var text bytes.Buffer
	_ = api.NewEncoder(&text).Encode(value) // strings, and JSON that has been parsed
	return bytes.TrimSpace(text.Bytes())
}

// MarshalJSON puts first what says most.
func (o object) MarshalJSON() ([]byte, error) {
	rank := func(key string) int { return -slices.Index([]string{"args", "url", "command", "type"}, key) }
	var members [][]byte
	for _, key := range slices.SortedFunc(maps.Keys(o), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
		members = append(members, slices.Concat(encode(key), []byte(":"), encode(o[key])))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// edited copies a value, with each of its strings passed through edit.
func edited(n jsonc.Node, edit func(string) string) any {
	switch n.Kind() {
	case '"':
		return edit(n.Scalar())
	case '{':
		return members(n, edit)
	case '[':
		elements := []any{}
		for _, element := range n.Elements() {
			elements = append(elements, edited(element, edit))
		}
		return elements
	}
	return json.RawMessage(n.JSON())
}

func members(n jsonc.Node, edit func(string) string) object {
	copied := object{}
	for member := range n.Members() {
		copied[member.Name] = edited(member, edit)
	}
	return copied
}

func asWritten(entry jsonc.Node, _ source, _ *jsonc.Document) object {
	return members(entry, func(text string) string { return text })
}

// keepOwnVariables is for clients that expand nothing. There ${NAME}, for a NAME in the entry's
// own env, is meant for the server, as with mcp-remote.
func keepOwnVariables(entry jsonc.Node) func(string) string {
	var pairs []string
	for variable := range entry.Get("env").Members() {
		if reference := "${" + variable.Name + "}"; !strings.Contains(variable.Scalar(), reference) {
			pairs = append(pairs, reference, "$"+reference)
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

func fromClaudeDesktop(entry jsonc.Node, _ source, _ *jsonc.Document) object {
	return members(entry, keepOwnVariables(entry))
}

// fromVSCode brings along the defaults of the inputs, which stay behind.
func fromVSCode(entry jsonc.Node, from source, doc *jsonc.Document) object {
	var pairs []string
	for _, input := range doc.At(from.Section[:len(from.Section)-1]...).Get("inputs").Elements() {
		if reference := "${input:" + input.Get("id").Scalar(); input.Get("default").Exists() {
			pairs = append(pairs, reference+"}", reference+":-"+input.Get("default").Scalar()+"}")
		}
	}
	return members(entry, strings.NewReplacer(pairs...).Replace)
}

func fromCodex(entry jsonc.Node, _ source, _ *jsonc.Document) object {
	edit := keepOwnVariables(entry)
	env, headers := members(entry.Get("env"), edit), members(entry.Get("http_headers"), edit)
	for _, variable := range entry.Get("env_vars").Elements() {
		if name := cmp.Or(variable.Scalar(), variable.Get("name").Scalar()); env[name] == nil {
			env[name] = "${" + name + "}"
		}
	}
	for header := range entry.Get("env_http_headers").Members() {
		headers[header.Name] = "${" + header.Scalar() + "}"
	}
	settings := object{}.with("tools", entry.Get("enabled_tools")).with("excludeTools", entry.Get("disabled_tools")).
		with("startTimeout", entry.Get("startup_timeout_sec")).with("callTimeout", entry.Get("tool_timeout_sec"))
	translated := object{}.with("command", entry.Get("command")).with("args", edited(entry.Get("args"), edit)).with("cwd", entry.Get("cwd")).
		with("url", entry.Get("url")).with("env", env).with("headers", headers).with("mcpx", settings)
	if variable := entry.Get("bearer_token_env_var"); variable.Exists() {
		translated["auth"] = object{"type": "bearer", "token": "${" + variable.Scalar() + "}"}
	} else if id := entry.Get("oauth").Get("client_id"); id.Exists() {
		translated["auth"] = object{"type": "oauth", "clientId": id.Scalar()}.with("scopes", entry.Get("scopes"))
	}
	return withState(translated, entry)
}

func fromOpencode(entry jsonc.Node, from source, _ *jsonc.Document) object {
	edit := strings.NewReplacer("${", "$${", "{env:", "${env:", "{file:/", "${file:/", "{file:~", "${file:~",
		"{file:", "${file:"+filepath.Dir(from.Path)+"/").Replace
	translated := object{}.with("url", edited(entry.Get("url"), edit)).with("cwd", entry.Get("cwd")).
		with("env", members(entry.Get("environment"), edit)).with("headers", members(entry.Get("headers"), edit))
	if command, _ := edited(entry.Get("command"), edit).([]any); len(command) > 0 {
		translated["command"], translated["args"] = command[0], command[1:]
	}
	switch oauth := entry.Get("oauth"); {
	case oauth.Kind() == 'f':
		translated["auth"] = "none"
	case oauth.Get("clientId", "client_id").Exists():
		translated["auth"] = object{"type": "oauth", "scopes": strings.Fields(oauth.Get("scope").Scalar())}.
			with("clientId", edited(oauth.Get("clientId", "client_id"), edit)).with("clientSecret", edited(oauth.Get("clientSecret", "client_secret"), edit))
	}
	return withState(translated, entry)
}

func withState(translated object, entry jsonc.Node) object {
	if entry.Get("enabled").Kind() == 'f' || entry.Get("disabled").Kind() == 't' {
		translated["disabled"] = true
	}
	return translated
}
