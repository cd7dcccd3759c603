package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config/jsonc"
	"mcpx.dev/mcpx/credentials"
)

// inherited are the caller's variables that a server gets: who and where the user is, the display,
// and how to reach the network.
var inherited = []string{
	"HOME", "PATH", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
	"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
}

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// process reads a server that mcpx starts. kind is its command, image or program.
func (r *reader) process(s *Server, entry, kind jsonc.Node) {
	s.Args = r.list(entry.Get("args"))
	s.Env = r.envFile(entry.Get("envFile"))
	maps.Copy(s.Env, r.table(entry.Get("env")))
	switch {
	case s.Auth == nil || s.Auth.Type == "none":
	case s.Auth.Type == "env":
		s.Env[s.Auth.Name] = s.Auth.Value
	default:
		r.reject(entry.Get("auth").Errorf(`%s auth is for a server with a URL; use {"type": "env", "name": …, "value": …}`, s.Auth.Type))
	}
	if kind.Name == "image" {
		s.Image, s.Command, s.Cwd = r.text(kind), r.text(entry.Get("command")), r.text(entry.Get("cwd"))
		s.Network = r.flag(entry.Get("network"), false)
		for _, mount := range r.list(entry.Get("mounts")) {
			source, _, _ := strings.Cut(mount, ":")
			s.Mounts = append(s.Mounts, r.absolute(source, r.base())+mount[len(source):])
		}
		return
	}
	s.Cwd = r.absolute(r.text(entry.Get("cwd")), r.base())
	if _, err := os.Stat(s.Cwd); err != nil && s.Cwd == r.home {
		s.Cwd = "/" // a service's user may have no home
	}
	if kind.Name == "program" {
		s.Program, s.ProgramTools = r.findCommand(s, kind), r.object(entry.Get("tools")).JSON()
	} else {
		s.Command = r.findCommand(s, kind)
	}
}

func (r *reader) inherit(env map[string]string) {
	for _, name := range inherited {
		if _, own := env[name]; own {
			continue
		}
		if value, set := r.variable(name); set {
			env[name] = value
			r.noteSecrets(name, credentials.SecretsUnder(name, value)) // a proxy's password
		}
	}
	if env["PATH"] == "" {
		env["PATH"] = defaultPath
	}
}

// findCommand searches the PATH that the server will have, not the broker's.
func (r *reader) findCommand(s *Server, n jsonc.Node) string {
	name := r.text(n)
	if strings.Contains(name, "/") {
		return r.absolute(name, s.Cwd)
	}
	callers, _ := r.variable("PATH")
	for _, dir := range filepath.SplitList(cmp.Or(s.Env["PATH"], callers, defaultPath)) {
		if !filepath.IsAbs(dir) {
			continue // an agent can write files there
		}
		r.watch(dir)
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if info.Mode()&0o111 != 0 {
				return path
			}
			r.watch(path)
		}
	}
	missing := api.Failf(api.KindUsage, "the command %q is not on PATH", name).WithHint("install it, or give its full path")
	if strings.Contains(name, " ") {
		missing.Hint = `"command" is the program alone; put its arguments in "args"`
	}
	r.disable(n, missing)
	return name
}
