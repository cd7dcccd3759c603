package setup

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"

	"mcpx.dev/mcpx/broker/config/jsonc"
	"mcpx.dev/mcpx/broker/config/locate"
)

// client is another program that keeps MCP servers.
type client struct {
	name string
	// sources are where it keeps them. The first is where mcpx goes if there are none.
	sources []source
	// translate turns one of its entries into one of mcpx's.
	translate func(entry jsonc.Node, from source, doc *jsonc.Document) object
	// self is its entry for running mcpx, which needs these variables.
	self func(command string, variables []string) object
}

// source is a table of servers in a client's file.
type source struct {
	Path    string
	Section []string
	// InProject means that its servers belong to the project and not to the user.
	InProject bool
}

func (e *Editor) clients() []client {
	home := locate.Home(e.Origin)
	dir := func(variable string, otherwise string) string {
		value, _ := e.Origin.Lookup(variable)
		return cmp.Or(value, filepath.Join(home, otherwise))
	}
	xdg := dir("XDG_CONFIG_HOME", ".config")
	applications := xdg
	if runtime.GOOS == "darwin" {
		applications = filepath.Join(home, "Library/Application Support")
	}
	user := func(base, name string, section ...string) source {
		return source{filepath.Join(base, name), section, false}
	}
	project := func(name string, section ...string) source { return source{e.projectFile(name).Path, section, true} }
	claude := user(dir("CLAUDE_CONFIG_DIR", ""), ".claude.json", "mcpServers")
	return []client{
		{"claude-code", []source{claude, {claude.Path, []string{"projects", e.projectFile(".mcp.json").Project, "mcpServers"}, true},
			project(".mcp.json", "mcpServers")}, asWritten, stdioEntry},
		{"claude-desktop", []source{user(applications, "Claude/claude_desktop_config.json", "mcpServers")}, fromClaudeDesktop, plainEntry},
		{"cursor", []source{user(home, ".cursor/mcp.json", "mcpServers"), project(".cursor/mcp.json", "mcpServers")}, asWritten, plainEntry},
		{"vscode", []source{user(applications, "Code/User/mcp.json", "servers"), user(applications, "Code/User/settings.json", "mcp", "servers"),
			project(".vscode/mcp.json", "servers")}, fromVSCode, stdioEntry},
		{"codex", []source{user(dir("CODEX_HOME", ".codex"), "config.toml", "mcp_servers"), project(".codex/config.toml", "mcp_servers")}, fromCodex, codexEntry},
		{"opencode", []source{user(xdg, "opencode/opencode.json", "mcp"), user(xdg, "opencode/opencode.jsonc", "mcp"),
			project("opencode.json", "mcp"), project("opencode.jsonc", "mcp"),
			project(".opencode/opencode.json", "mcp"), project(".opencode/opencode.jsonc", "mcp")}, fromOpencode, opencodeEntry},
	}
}

// within follows opencode, whose second version moved its servers from mcp to mcp.servers.
func (s source) within(doc *jsonc.Document) source {
	if nested := doc.At("mcp", "servers"); slices.Equal(s.Section, []string{"mcp"}) && nested.Exists() && nested.Get("type").Kind() != '"' {
		s.Section = []string{"mcp", "servers"}
	}
	return s
}

func (s source) pathTo(name string) []string { return append(slices.Clip(s.Section), name) }

func plainEntry(command string, _ []string) object {
	return object{"command": command, "args": []string{"serve"}}
}

func stdioEntry(command string, _ []string) object {
	return object{"type": "stdio", "command": command, "args": []string{"serve"}}
}

// Codex gives a server only the variables that it lists.
func codexEntry(command string, variables []string) object {
	return object{"command": command, "args": []string{"serve"}}.with("env_vars", variables)
}

func opencodeEntry(command string, _ []string) object {
	return object{"type": "local", "command": []string{command, "serve"}}
}
