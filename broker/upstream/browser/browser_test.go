package browser

import (
	"runtime"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/config"
)

func TestStockConfigsAreRecognisedAndIsolated(t *testing.T) {
	for _, tc := range []struct {
		line   string // words are parted by |
		drives bool
		added  string
	}{
		{"npx|-y|chrome-devtools-mcp@latest", true, "|--isolated"},
		{"npx|@playwright/mcp@0.0.88|--headless", true, "|--isolated"},
		{"/usr/local/bin/playwright-mcp", true, "|--isolated"},
		{"node|/x/node_modules/@playwright/mcp/cli.js", true, "|--isolated"},
		{"deno|run|-A|npm:chrome-devtools-mcp", true, "|--isolated"},
		{"bash|-lc|nvm use 22 && npx chrome-devtools-mcp", true, " --isolated"},
		{"sh|-c|npx chrome-devtools-mcp; echo done", true, ""},
		{"npx|-y|@modelcontextprotocol/server-puppeteer", true, ""},
		{"npx|chrome-devtools-mcp|--isolated=true", true, ""},
		{"npx|chrome-devtools-mcp|--browser-url|http://127.0.0.1:9222", true, ""},
		{"npx|chrome-devtools-mcp|--userDataDir=/p", true, ""},
		{"npx|@playwright/mcp|--extension", true, ""},
		{"pnpm|-w|exec|playwright-mcp", true, "|--isolated"},
		{"npx|@modelcontextprotocol/server-filesystem|/src/chrome-devtools-mcp", false, ""},
	} {
		words := strings.Split(tc.line, "|")
		server := &config.Server{Command: words[0], Args: words[1:]}
		if got := strings.Join(append(words[:1:1], Args(server)...), "|"); got != tc.line+tc.added || Drives(server) != tc.drives {
			t.Errorf("%s: %s, %v", tc.line, got, Drives(server))
		}
	}
}

func TestAMissingDisplayIsNamed(t *testing.T) {
	server := &config.Server{Args: []string{"--no-sandbox"}}
	closed := []byte(`{"content":[{"type":"text","text":"Protocol error: Target closed"}],"isError":true}`)
	if got := Obstacle(server, closed); strings.Contains(got, "no display") != (runtime.GOOS == "linux") {
		t.Error(got)
	}
	if got := Obstacle(server, []byte(`{"content":[{"type":"text","text":"a page about Target closed"}]}`)); got != "" {
		t.Error(got)
	}
	server.Env = map[string]string{"DISPLAY": ":0"}
	if got := Obstacle(server, closed); got != "" {
		t.Error(got)
	}
}
