package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/credentials"
)

// bed is a host in a temporary directory, with a user working in home/project.
type bed struct {
	testing.TB
	*Loader
	root   string
	origin api.Origin
	caller api.Caller
}

func newBed(t testing.TB) *bed {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	b := &bed{TB: t, root: root, caller: api.Caller{Principal: "uid:1000", User: "dev", Groups: []string{"staff"}}}
	b.origin = api.Origin{Dir: b.path("home/project"), Env: []string{"HOME=" + b.path("home"), "PATH=" + b.path("bin")}}
	must(t, os.MkdirAll(b.origin.Dir, 0o755))
	must(t, os.Chmod(b.write("bin/srv", ""), 0o755))
	b.restart(false)
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *bed) restart(system bool) {
	state := b.path("state")
	b.Loader = NewLoader(Options{StateDir: state, Secrets: credentials.Open(state, nil), System: system, SystemDir: b.path("etc")})
}

func (b *bed) path(name string) string { return filepath.Join(b.root, name) }

func (b *bed) write(name, content string) string {
	must(b, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	must(b, os.WriteFile(b.path(name), []byte(content), 0o644))
	return b.path(name)
}

func (b *bed) trusted(name, content string) {
	must(b, OpenTrust(b.path("state")).Record(b.write(name, content), Digest([]byte(content))))
}

// servers makes the user's config hold these members of mcpServers.
func (b *bed) servers(members string) { b.write("home/.mcpx.json", `{"mcpServers": {`+members+`}}`) }

func (b *bed) setenv(pairs ...string) { b.origin.Env = append(b.origin.Env, pairs...) }

func (b *bed) load() *Config {
	b.Helper()
	c, err := b.Load(b.origin, b.caller)
	must(b, err)
	return c
}

// usable loads a server that must be able to start.
func (b *bed) usable(name string) *Server {
	b.Helper()
	s := b.load().Server(name)
	if s == nil {
		b.Fatalf("no server %s", name)
	}
	must(b, s.Unusable)
	return s
}

func (b *bed) refused(want string) {
	b.Helper()
	_, err := b.Load(b.origin, b.caller)
	wantError(b, err, want)
	if code := api.AsFailure(err, api.KindScript).ExitCode(); code != api.ExitUsage {
		b.Errorf("exit code %d for %v", code, err)
	}
}

func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", want)
	}
	if failure := api.AsFailure(err, api.KindUsage); !strings.Contains(failure.Message+"\n"+failure.Hint, want) {
		t.Errorf("error %q (hint %q), want %q", failure.Message, failure.Hint, want)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}
