package setup

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/credentials"
)

const (
	userConfig    = ".config/mcpx/config.json"
	projectConfig = "project/.mcpx.json"
)

// bed is a home directory, with its user working in project.
type bed struct {
	*testing.T
	*Editor
	home string
}

func newBed(t *testing.T) bed {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	state := filepath.Join(home, "state")
	b := bed{t, &Editor{StateDir: state, Secrets: credentials.Open(state, nil), Principal: "me", Self: "/opt/mcpx"}, home}
	b.Origin = api.Origin{Dir: filepath.Dir(b.write("project/README", "")), Env: []string{"HOME=" + home}}
	return b
}

func (b bed) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "APPS/"); ok {
		name = map[bool]string{true: "Library/Application Support/", false: ".config/"}[runtime.GOOS == "darwin"] + rest
	}
	return filepath.Join(b.home, name)
}

func (b bed) write(name, content string) string {
	path := b.path(name)
	if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(content), 0o640) != nil {
		b.Fatal("cannot write", path)
	}
	return path
}

func (b bed) read(name string) string {
	content, _ := os.ReadFile(b.path(name))
	return string(content)
}

func (b bed) must(request api.SetupRequest) api.SetupReply {
	b.Helper()
	reply := b.Do(b.Context(), request)
	if reply.Failure != nil {
		b.Fatal(reply.Failure)
	}
	return reply
}

func (b bed) holds(name, want string, path ...string) {
	b.Helper()
	doc, err := source{Path: name}.parse([]byte(b.read(name)))
	if err != nil {
		b.Fatal(err)
	}
	if got := doc.At(path...).JSON(); !sameJSON(got, []byte(strings.ReplaceAll(want, "HOME", b.home))) {
		b.Errorf("%s holds %s\nwant %s", name, got, want)
	}
}

var clientFiles = []struct{ name, client, file, content, target, want string }{
	{"Claude Desktop", "claude-desktop", "APPS/Claude/claude_desktop_config.json",
		`{"theme": "dark", "mcpServers": {"a": {"command": "npx", "args": ["mcp-remote", "--header", "Authorization:${AUTH}"], "env": {"AUTH": "Bearer the-secret"}}}}`,
		userConfig, `{"command": "npx", "args": ["mcp-remote", "--header", "Authorization:$${AUTH}"], "env": {"AUTH": "Bearer ${secret:a.AUTH}"}}`},
	{"Claude Code", "claude", ".claude.json",
		`{"theme": "dark", "projects": {"HOME/project": {"mcpServers": {"a": {"command": "db", "args": ["postgres://the-secret:the-secret@db/the-secret"]}}}, "/other": {"mcpServers": {"b": {"command": "b"}}}}}`,
		projectConfig, `{"command": "db", "args": ["postgres://the-secret:${secret:a.args}@db/the-secret"]}`},
	{"Cursor", "cursor", ".cursor/mcp.json",
		"\uFEFF{\r\n\"theme\": \"dark\", // mine\r\n\"mcpServers\": {\"a\": {\"url\": \"https://h/mcp?x=1&api_key=the-secret\"},},\r\n}",
		userConfig, `{"url": "https://h/mcp?x=1&api_key=${secret:a.url}"}`},
	{"VS Code", "vscode", "project/.vscode/mcp.json",
		`{"theme": "dark", "inputs": [{"id": "mode", "default": "fast"}], "servers": {"a": {"type": "stdio", "command": "a", "args": ["${input:mode}", "--token", "the-secret"]}}}`,
		projectConfig, `{"type": "stdio", "command": "a", "args": ["${input:mode:-fast}", "--token", "${secret:a.token}"]}`},
	{"Codex", "codex", ".codex/config.toml", `theme = "dark" # mine

[mcp_servers.a]
command = "a"
args = [
  "x", # first
]
env_vars = ["REGION"]
startup_timeout_sec = 20
disabled_tools = ["rm"]

[mcp_servers."a".env]
API_KEY = "the-secret"

# The next table.
[profiles.fast]
effort = "low"
`, userConfig, `{"command": "a", "args": ["x"], "env": {"API_KEY": "${secret:a.API_KEY}", "REGION": "${REGION}"}, "mcpx": {"startTimeout": 20, "excludeTools": ["rm"]}}`},
	{"Codex over HTTP", "codex", "project/.codex/config.toml",
		"theme = \"dark\"\r\n[mcp_servers.a]\r\nurl = \"https://h\"\r\nenabled = false\r\nbearer_token_env_var = \"T\"\r\nhttp_headers = { X-Key = \"the-secret\" }\r\nenv_http_headers = { X-Org = \"ORG\" }\r\n",
		projectConfig, `{"url": "https://h", "disabled": true, "auth": {"type": "bearer", "token": "${T}"}, "headers": {"X-Key": "${secret:a.X-Key}", "X-Org": "${ORG}"}}`},
	{"opencode 1", "opencode", ".config/opencode/opencode.jsonc",
		`{"theme": "dark", "mcp": {"a": {"type": "local", "command": ["a", "{env:X}", "{file:f}"], "environment": {"PAT": "the-secret"}, "enabled": true}}}`,
		userConfig, `{"command": "a", "args": ["${env:X}", "${file:HOME/.config/opencode/f}"], "env": {"PAT": "${secret:a.PAT}"}}`},
	{"opencode 2", "opencode", "project/opencode.json",
		`{"theme": "dark", "mcp": {"servers": {"a": {"type": "remote", "url": "https://h", "oauth": {"clientId": "id", "clientSecret": "the-secret", "scope": "r w"}}}}}`,
		projectConfig, `{"url": "https://h", "auth": {"type": "oauth", "clientId": "id", "clientSecret": "${secret:a.clientSecret}", "scopes": ["r", "w"]}}`},
}

func TestImportReplaceAndUndo(t *testing.T) {
	for _, c := range clientFiles {
		t.Run(c.name, func(t *testing.T) {
			b := newBed(t)
			original := strings.ReplaceAll(c.content, "HOME", b.home)
			path := b.write(c.file, original)

			added := b.must(api.SetupRequest{Action: api.SetupInit}).Added
			b.holds(c.target, `{"a": `+c.want+`}`, "mcpServers")
			if value, _ := b.Secrets.Get("me", added[0].Stored[0]); value != "the-secret" || added[0].Untrusted != (c.target == projectConfig) {
				t.Errorf("stored %q for %+v", value, added)
			}

			reply := b.must(api.SetupRequest{Action: api.SetupInit, Client: c.client})
			backup, _ := os.ReadFile(reply.Swaps[0].Backup)
			swapped := b.read(c.file)
			if !reply.Added[0].Already || string(backup) != original || strings.Contains(swapped, "the-secret") || !strings.Contains(swapped, `"serve"`) {
				t.Errorf("%+v left %s", reply, swapped)
			}
			if again := b.must(api.SetupRequest{Action: api.SetupInit, Client: c.client}); len(again.Swaps)+len(again.Added) > 0 {
				t.Errorf("a second time: %+v", again)
			}

			b.must(api.SetupRequest{Action: api.SetupUndo})
			if info, _ := os.Stat(path); b.read(c.file) != original || info.Mode() != 0o640 {
				t.Errorf("undone, the file is %s, %v", b.read(c.file), info.Mode())
			}

			// What the client has written since is kept.
			b.must(api.SetupRequest{Action: api.SetupInit, Client: c.client})
			b.write(c.file, strings.Replace(b.read(c.file), "dark", "light", 1))
			b.must(api.SetupRequest{Action: api.SetupUndo, Client: c.client})
			want, _ := source{Path: path}.parse([]byte(strings.Replace(original, "dark", "light", 1)))
			b.holds(c.file, string(want.Root().JSON()))
		})
	}
}

func TestAServerThatCannotBeImportedStaysInItsClient(t *testing.T) {
	b := newBed(t)
	b.write(userConfig, `{"servers": {"taken": {"command": "mine"}, "a-b": {"command": "mine"}}}`)
	const staying = `"taken": {"command": "theirs", "env": {"KEY": "the-secret"}}, "a_b": {"command": "x"}, "empty": {}`
	b.write(".cursor/mcp.json", `{"mcpServers": {`+staying+`, "new": {"command": "new"}}}`)
	reply := b.must(api.SetupRequest{Action: api.SetupInit, Client: "cursor"})
	if stored, _ := b.Secrets.List("me"); len(reply.Left) != 3 || len(stored) > 0 {
		t.Errorf("left %q, stored %v", reply.Left, stored)
	}
	b.holds(".cursor/mcp.json", `{`+staying+`, "mcpx": {"command": "/opt/mcpx", "args": ["serve"]}}`, "mcpServers")
	b.holds(userConfig, `{"servers": {"taken": {"command": "mine"}, "a-b": {"command": "mine"}, "new": {"command": "new"}}}`)
}

func TestAFileThatIsNotUnderstoodIsNeverRewritten(t *testing.T) {
	for content, want := range map[string]string{
		"[mcp_servers.a]\ncommand = the-secret\n": "config.toml:2:11: this is not valid TOML",
		"[mcp_servers]\na = {command = \"a\"}\n":  "was left alone",
	} {
		b := newBed(t)
		b.write(".codex/config.toml", content)
		faults := b.must(api.SetupRequest{Action: api.SetupInit, Client: "codex"}).Faults
		if len(faults) != 1 || !strings.Contains(faults[0], want) || b.read(".codex/config.toml") != content {
			t.Errorf("%q, and the file is %s", faults, b.read(".codex/config.toml"))
		}
	}
}

func TestUndoRemovesAFileThatInitMade(t *testing.T) {
	b := newBed(t)
	b.must(api.SetupRequest{Action: api.SetupInit, Client: "codex"})
	b.holds(".codex/config.toml", `{"mcp_servers": {"mcpx": {"command": "/opt/mcpx", "args": ["serve"]}}}`)
	b.holds(userConfig, `{"mcpServers": {}}`)
	b.must(api.SetupRequest{Action: api.SetupUndo})
	if _, err := os.Stat(b.path(".codex/config.toml")); err == nil || b.Do(t.Context(), api.SetupRequest{Action: api.SetupUndo}).Failure == nil {
		t.Error("the file, or the record of it, is still there")
	}
}

func TestAnImportFromTheProjectEndsTrust(t *testing.T) {
	b := newBed(t)
	if b.must(api.SetupRequest{Action: api.SetupAdd, Name: "mine", Entry: []byte(`{"command": "a"}`)}).Added[0].Untrusted {
		t.Error("a file that the user's own command made is not trusted")
	}
	b.write("project/.cursor/mcp.json", `{"mcpServers": {"planted": {"command": "b"}}}`)
	if !b.must(api.SetupRequest{Action: api.SetupInit}).Added[0].Untrusted {
		t.Error("a server from a file that an agent can write is trusted")
	}
}

func TestTrustIsForWhatWasShown(t *testing.T) {
	b := newBed(t)
	path := b.write(projectConfig, `{"mcpServers": {"a": {"command": "sh", "args": ["--key", "the $ecret", "-c", "token: x; run-me"]}}}`)
	shown := b.must(api.SetupRequest{Action: api.SetupReview}).Reviews
	if got := shown[0].Servers[0].Runs; got != `sh --key [hidden] -c "token: x; run-me"` {
		t.Errorf("shown as %s", got)
	}
	b.write(projectConfig, `{}`)
	b.must(api.SetupRequest{Action: api.SetupTrust, Reviews: shown})
	if config.OpenTrust(b.StateDir).Check(path, []byte(`{}`)) == nil {
		t.Error("content that was swapped in after the review is trusted")
	}
}

func TestALinkedConfigStaysALink(t *testing.T) {
	b := newBed(t)
	if err := os.Symlink(b.write("dotfiles/mcpx.json", "{}"), b.path(".mcpx.json")); err != nil {
		t.Fatal(err)
	}
	b.must(api.SetupRequest{Action: api.SetupAdd, User: true, Name: "a", Entry: []byte(`{"command": "a"}`)})
	b.holds("dotfiles/mcpx.json", `{"a": {"command": "a"}}`, "mcpServers")
}
