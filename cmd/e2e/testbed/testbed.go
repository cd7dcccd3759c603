// Package testbed runs the real programs as a user would, each test with a home and a broker of its own.
package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/isolate/testkit"
)

// Bed is one user's machine.
type Bed struct {
	T       testing.TB
	Bin     string // holds the three programs
	Home    string
	Project string // the working directory
	State   string
	Env     []string            // later entries win
	As      *syscall.Credential // whom commands run as, if not the test's own user

	keepsBroker bool
}

// Programs builds mcpx, mcpxd and mcpx-guest, and gives their directory.
func Programs(t testing.TB) string {
	testkit.Program(t, "cmd/mcpxd")
	testkit.Program(t, "cmd/mcpx-guest")
	return filepath.Dir(testkit.Program(t, "cmd/mcpx"))
}

// Object is a JSON object.
type Object = map[string]any

// Fixture is the config entry of broker/testserver.
func Fixture(t testing.TB) Object { return Object{"command": testkit.Program(t, "broker/testserver")} }

// New makes a bed with no config. Its broker is stopped when the test ends.
func New(t testing.TB) *Bed {
	t.Helper()
	// t.TempDir's paths are too long for a socket.
	dir, err := os.MkdirTemp("", "mcpx-e2e")
	if err != nil {
		t.Fatal(err)
	}
	b := &Bed{T: t, Bin: Programs(t), Home: filepath.Join(dir, "home"), Project: filepath.Join(dir, "project"), State: filepath.Join(dir, "state")}
	b.Env = []string{"PATH=" + b.Bin + ":" + os.Getenv("PATH"), "HOME=" + b.Home, "MCPX_STATE_DIR=" + b.State, "MCPX_IDLE_TIMEOUT=2m"}
	if err := errors.Join(os.Mkdir(b.Home, 0o755), os.Mkdir(b.Project, 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !b.keepsBroker {
			b.Run("stop")
		}
		if log, _ := os.ReadFile(filepath.Join(b.State, "broker.log")); t.Failed() {
			t.Logf("broker.log:\n%s", log)
		}
		_ = os.RemoveAll(dir)
	})
	return b
}

// WithFixture makes a bed whose one server, t, is the Fixture.
func WithFixture(t testing.TB) *Bed { return New(t).Servers(Object{"t": Fixture(t)}) }

// Servers makes these the user's servers.
func (b *Bed) Servers(servers Object) *Bed { return b.Config(Object{"mcpServers": servers}) }

// Config writes the user's config.
func (b *Bed) Config(config Object) *Bed {
	text, err := json.Marshal(config)
	if err != nil {
		b.T.Fatal(err)
	}
	b.Write(filepath.Join(b.Home, ".config/mcpx/config.json"), string(text))
	return b
}

// Write writes a file, by default in the project, and gives its path.
func (b *Bed) Write(path, text string) string {
	b.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(b.Project, path)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		b.T.Fatal(err)
	}
	return path
}

// Command prepares mcpx with these arguments.
func (b *Bed) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(b.Bin, "mcpx"), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = b.Project, b.Env, &syscall.SysProcAttr{Credential: b.As}
	return cmd
}

// Output is what a command printed and how it exited.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Run runs mcpx to its end.
func (b *Bed) Run(args ...string) Output { return b.Start(b.Command(args...))() }

// Start starts a command, and gives what waits for it.
func (b *Bed) Start(cmd *exec.Cmd) (wait func() Output) {
	b.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		b.T.Fatal(err)
	}
	return func() Output {
		_ = cmd.Wait()
		return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// Must runs mcpx, which must succeed, and gives its standard output.
func (b *Bed) Must(args ...string) string {
	b.T.Helper()
	out := b.Run(args...)
	if out.Code != 0 {
		b.T.Fatalf("mcpx %.300q: %+v", args, out)
	}
	return out.Stdout
}

// Exec runs a script and gives its structured result.
func (b *Bed) Exec(script string, flags ...string) *api.Result {
	b.T.Helper()
	cmd := b.Command(append([]string{"exec", "--output", "structured", "-"}, flags...)...)
	cmd.Stdin = bytes.NewBufferString(script)
	out := b.Start(cmd)()
	result := Decode[*api.Result](b.T, out.Stdout)
	if result.ExitCode != out.Code {
		b.T.Fatalf("exit code %d, but the result says %d", out.Code, result.ExitCode)
	}
	return result
}

// Value runs a script that must succeed, and gives its value as JSON.
func (b *Bed) Value(script string, flags ...string) string {
	b.T.Helper()
	result := b.Exec(script, flags...)
	if !result.OK {
		b.T.Fatalf("%.300s\nfailed: %s", script, result.Failure.Text())
	}
	return string(result.Result)
}

// Status asks the broker, if there is one, about itself.
func (b *Bed) Status() api.StatusReply {
	return Decode[api.StatusReply](b.T, b.Must("status", "--json"))
}

// HTTP gives a plain client of the broker's socket, for URLs such as http://mcpx/v1/exec. It starts the broker.
func (b *Bed) HTTP() *http.Client {
	b.Must("artifact", "list")
	socket := b.Status().Socket
	transport := &http.Transport{MaxIdleConnsPerHost: 128, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "unix", socket)
	}}
	b.T.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// Decode parses JSON that must be valid.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.500q", err, text)
	}
	return value
}

// Eventually waits for something that happens by itself.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Install copies a program into a directory of the bed's own, under a name, as an upgrade does.
// The first use copies all three.
func (b *Bed) Install(program, name string) {
	b.T.Helper()
	if own := filepath.Join(b.Home, "bin"); b.Bin != own {
		shared := b.Bin
		b.Bin = own
		for _, each := range []string{"mcpx", "mcpxd", "mcpx-guest"} {
			b.Install(filepath.Join(shared, each), each)
		}
	}
	// A child copies: a file that this process had open for writing could not be run while another test forks.
	if out, err := exec.Command("sh", "-c", `mkdir -p "$1" && install -m 755 "$2" "$1/$3"`, "sh", b.Bin, program, name).CombinedOutput(); err != nil {
		b.T.Fatalf("%v: %s", err, out)
	}
}
