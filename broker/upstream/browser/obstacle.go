package browser

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/config"
)

// Obstacle says why the browser did not start, for a result that reports such a failure and whose
// cause the host shows. Some servers say only that their "target" closed. Otherwise it is empty.
func Obstacle(server *config.Server, result []byte) string {
	has := func(text string) bool { return bytes.Contains(result, []byte(text)) }
	if runtime.GOOS != "linux" || !has(`"isError":true`) || !slices.ContainsFunc([]string{"Target closed", "browser has been closed", "Failed to launch", "Missing X server"}, has) {
		return ""
	}
	var settings strings.Builder
	settings.WriteString(strings.Join(server.Args, " "))
	for name, value := range server.Env {
		settings.WriteString(" " + name + "=" + value)
	}
	mentions := func(text string) bool { return strings.Contains(strings.ToLower(settings.String()), text) }
	switch {
	case os.Geteuid() == 0 && !mentions("no-sandbox") && !mentions("no_sandbox"):
		return "mcpx is running as root, and Chrome's sandbox refuses that: run mcpx as an ordinary user"
	case server.Env["DISPLAY"]+server.Env["WAYLAND_DISPLAY"] == "" && !mentions("headless") && !has("--headless --"): // Playwright logs its flags
		return `there is no display: add --headless to the server's "args", or set DISPLAY`
	}
	return ""
}
