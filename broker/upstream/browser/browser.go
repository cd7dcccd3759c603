// Package browser knows the servers that drive a browser, which callers must not share.
package browser

import (
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/config"
)

// Drives reports whether the server is one of the known browser servers.
func Drives(server *config.Server) bool {
	// Each container has a profile of its own already, so Args need add nothing for an image.
	return namesBrowser(server.Image) || find(server, takesIsolated) >= 0 || find(server, puppeteer) >= 0
}

func namesBrowser(image string) bool {
	return slices.ContainsFunc([]string{"playwright", "puppeteer", "chrome-devtools"}, func(name string) bool { return strings.Contains(image, name) })
}

// Args gives the server's arguments, with the flag that makes it keep its profile in its own
// temporary directory, unless the config chose a profile or a running browser.
func Args(server *config.Server) []string {
	at := find(server, takesIsolated)
	if at < 0 || choosesProfile(server.Args[max(at-1, 0):], server.Env) {
		return server.Args
	}
	args := slices.Clone(server.Args)
	if at > 1 && isShellFlag(args[at-2]) {
		if !strings.ContainsAny(afterName(args[at-1]), ";&|#\n") {
			args[at-1] += " --isolated"
		}
		return args
	}
	return append(args, "--isolated")
}

var (
	takesIsolated = []string{"chrome-devtools-mcp", "@playwright/mcp", "playwright-mcp", "mcp-server-playwright"}
	// Puppeteer's server makes a temporary profile unasked.
	puppeteer = []string{"server-puppeteer", "mcp-server-puppeteer", "puppeteer-mcp-server", "mcp/puppeteer"}
)

// find gives the place on the command line of the word that runs one of the programs, or -1.
// A directory that is merely named after one, as a file server's root may be, does not count.
func find(server *config.Server, programs []string) int {
	for at, arg := range slices.Concat([]string{server.Command}, server.Args) {
		for word := range strings.FieldsSeq(arg) {
			if slices.ContainsFunc(programs, func(program string) bool { return runs(word, program, at == 0) }) {
				return at
			}
		}
	}
	return -1
}

func runs(word, program string, isCommand bool) bool {
	word = strings.TrimPrefix(strings.TrimPrefix(strings.Trim(word, `;&|"'`), "npm:"), "@modelcontextprotocol/")
	if word == program || strings.HasPrefix(word, program+"@") {
		return true
	}
	if strings.HasSuffix(word, "/"+program) {
		return isCommand || strings.HasSuffix(word, "bin/"+program)
	}
	return strings.Contains(word, "/"+program+"/") && strings.HasSuffix(word, "js")
}

func isShellFlag(arg string) bool { return arg == "-c" || arg == "-lc" || arg == "-ic" }

func afterName(script string) string { return script[max(strings.LastIndex(script, "mcp"), 0):] }

func choosesProfile(args []string, env map[string]string) bool {
	settings := []string{"isolated", "noisolated", "userdatadir", "browserurl", "u", "wsendpoint", "w", "autoconnect", "cdpendpoint", "extension"}
	plain := strings.NewReplacer("-", "", "_", "")
	for word := range strings.FieldsSeq(strings.Join(args, " ")) {
		flag, _, _ := strings.Cut(word, "=")
		if strings.HasPrefix(flag, "-") && slices.Contains(settings, strings.ToLower(plain.Replace(flag))) {
			return true
		}
	}
	for name := range env {
		if setting, ok := strings.CutPrefix(name, "PLAYWRIGHT_MCP_"); ok && slices.Contains(settings, strings.ToLower(plain.Replace(setting))) {
			return true
		}
	}
	return false
}
