package script

import (
	"embed"
	"io/fs"
	"os"
)

// HostDir is where, inside a container, the guest puts the program that serves the script API.
const HostDir = "/tmp/.mcpx"

// The programs that a runtime is started with.
const (
	NodeHost   = HostDir + "/host.cjs" // for bun and deno too
	PythonHost = HostDir + "/host.py"
)

//go:embed python/host.py python/mcpx/*.py
var python embed.FS

// Install writes NodeHost or PythonHost, and what it needs.
func Install(host string) error {
	if host == PythonHost {
		files, err := fs.Sub(python, "python")
		if err != nil {
			return err
		}
		return os.CopyFS(HostDir, files)
	}
	code, err := dist.ReadFile("dist/node.entry.js")
	if err != nil {
		return err
	}
	return os.WriteFile(host, code, 0o600)
}
