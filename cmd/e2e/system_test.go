package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

func systemWith(t *testing.T, policy string) *testbed.System {
	return testbed.NewSystem(t, "", testbed.Object{"t": testbed.Fixture(t)}, policy)
}

const systemWaiter = `while (!(await t.sleepers()).most) await new Promise(r => setTimeout(r, 50)); return "whole"`

func TestSystemPolicyReloadsAndUsersOnlyNarrow(t *testing.T) {
	t.Parallel()
	system := systemWith(t, "version: 1").Up()
	user := system.User("")
	user.Value(`await t.count()`)
	if raised := user.Exec(`1`, "--cpu=1m"); raised.ExitCode != api.ExitDenied {
		t.Errorf("a limit was raised with no ceiling set: %+v", raised)
	}
	system.Write("etc/policy.d/more.yaml", "rules: [{name: no-count, tools: [t.count], effect: deny}]")
	user.Write(".mcpx/policy.yaml", "rules: [{name: mine, tools: [t.say], effect: deny}, {tools: [t.count], effect: allow}]")
	for tool, rule := range map[string]string{"count": "no-count", "say": "mine"} {
		if result := user.Exec(`await t.` + tool + `()`); result.ExitCode != api.ExitDenied || !strings.Contains(result.Error, rule) {
			t.Errorf("%s: %+v", tool, result)
		}
	}
	user.Value(`await t.echo()`)
}

func TestQuotasRefuseClearly(t *testing.T) {
	t.Parallel()
	system := systemWith(t, "quotas: {runs: 1, queued: 1, sessions: 1, disk: 64KiB, buffered: 1MiB}").Up()
	user := system.User("")
	refused := func(result *api.Result, quota string) {
		t.Helper()
		if f := result.Failure; f == nil || f.Limit != quota || result.ExitCode != api.ExitLimit || !strings.Contains(f.Message, "your "+quota+" quota") {
			t.Errorf("%s: %+v", quota, f)
		}
	}
	user.Value(`await state.set("k", 1)`, "--session=a")
	refused(user.Exec(`await state.set("k", 1)`, "--session=b"), "sessions")
	user.Must("session", "release", "a")
	user.Value(`await state.set("k", 1); await artifact("a", "x".repeat(40000)); await t.fill({bytes: 900000}); return 1`, "--session=b")
	refused(user.Exec(`await artifact("a", "x".repeat(40000))`), "disk")
	refused(user.Exec(`await t.fill({bytes: 2 << 20})`), "buffered")
	refused(user.Exec(`1`, "--input", "a="+user.Write("big", strings.Repeat("x", 2<<20))), "buffered")

	blocker := user.Command("exec", `await new Promise(() => {})`)
	blocked := user.Start(blocker)
	testbed.Eventually(t, "one runs", func() bool { return len(user.Status().Runs) == 1 })
	queued := user.Start(user.Command("exec", `"my turn"`))
	testbed.Eventually(t, "one waits", func() bool { return user.Status().Queued == 1 })
	refused(user.Exec(`1`), "queued")
	_ = blocker.Process.Kill()
	if blocked(); queued().Stdout != "my turn\n" {
		t.Error("the queued run did not follow")
	}

	system.Write("etc/policy.yaml", "quotas: {callsPerMinute: 2}")
	if result := user.Exec(`for (;;) await t.count()`); len(result.Calls) != 3 {
		t.Errorf("%+v", result.Calls)
	} else {
		refused(result, "callsPerMinute")
	}
}

func TestDrainFinishesRunsAndKeepsTheSocket(t *testing.T) {
	t.Parallel()
	system := systemWith(t, "version: 1")
	// As systemd starts it: the socket is descriptor 3, and LISTEN_PID is the broker's own pid.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: system.Socket})
	if err != nil || os.Chmod(system.Socket, 0o666) != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	socket, _ := listener.File()
	listener.Close()
	defer socket.Close()
	activated := exec.Command("sh", append([]string{"-c", `LISTEN_PID=$$ LISTEN_FDS=1 exec "$@"`, "sh"}, system.Daemon.Args...)...)
	activated.Env, activated.ExtraFiles, system.Daemon = system.Env, []*os.File{socket}, activated
	user := system.Up().User("")
	before := user.Status().Started

	running := user.Start(user.Command("exec", "--session=s", `await state.set("k", 1); await artifact("a", "kept"); await new Promise(r => setTimeout(r, 1500)); return "whole"`))
	testbed.Eventually(t, "the run has started", func() bool { return strings.Contains(user.Must("artifact", "list"), "text/plain") })
	drained := user.Start(user.Command("restart", "--drain"))
	late := user.Start(user.Command("exec", "--session=s", `await state.get("k")`))
	if first, drain, second := running(), drained(), late(); first.Stdout != "whole\n" || drain.Code != 0 || second.Stdout != "1\n" {
		t.Errorf("%+v\n%+v\n%+v", first, drain, second)
	}
	if after := user.Status(); !after.Started.After(before) || !strings.Contains(user.Must("artifact", "list"), "text/plain") {
		t.Errorf("after the restart: %+v", after)
	}

	running = user.Start(user.Command("exec", `await new Promise(r => setTimeout(r, 1000)); return "whole"`))
	testbed.Eventually(t, "the run has started", func() bool { return len(user.Status().Runs) == 1 })
	socket.Close()
	_ = system.Daemon.Process.Signal(syscall.SIGTERM)
	if out := running(); out.Stdout != "whole\n" {
		t.Errorf("under SIGTERM: %+v", out)
	}
	testbed.Eventually(t, "clients are told that the broker is down", func() bool {
		return strings.Contains(user.Run("status").Stderr, "cannot reach the shared broker")
	})
}

// systemCertificate gives a client that trusts a certificate for 127.0.0.1 and example.com, and the flags that listen with it.
func systemCertificate(t *testing.T, system *testbed.System) (*http.Client, []string) {
	borrowed := httptest.NewTLSServer(nil)
	defer borrowed.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey)
	return borrowed.Client(), []string{
		"--listen", testbed.FreeAddress(t),
		"--tls-cert", system.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw}))),
		"--tls-key", system.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
	}
}

func TestTokensOverTLS(t *testing.T) {
	t.Parallel()
	system := systemWith(t, "version: 1")
	web, tls := systemCertificate(t, system)
	address, cert := tls[1], tls[3]
	system.Up(tls...)
	create := func(args ...string) string {
		return strings.TrimSpace(system.Must(append([]string{"token", "create"}, args...)...))
	}
	ci, metrics, reader := create("ci", "--allow=t.s*", "--session=pinned"), create("scraper", "--scope=metrics"), create("reader", "--scope=read")
	remote := system.User("")
	remote.Env = append(remote.Env, "MCPX_DAEMON_ENDPOINT=https://"+address, "SSL_CERT_FILE="+cert, "MCPX_TOKEN="+ci)

	remote.Value(`await state.set("k", await t.say({text: "pinned"}))`, "--session=one")
	if got := remote.Value(`await state.get("k")`, "--session=other"); got != `"pinned"` {
		t.Errorf("another session's name gave %s", got)
	}
	if result := remote.Exec(`await t.count()`, "--allow=*"); result.ExitCode != api.ExitDenied || !strings.Contains(result.Error, "token ci") {
		t.Errorf("outside the token's tools: %+v", result)
	}

	for _, c := range []struct {
		request, token, header string
		status                 int
		holds                  string
	}{
		{"GET /v1/health", "", "", 200, `"ok":true`},
		{"GET /v1/status", "", "", 401, "needs a token"},
		{"GET /v1/status", ci + "x", "", 401, "not known"},
		{"GET /v1/status", create("brief", "--expires=1ms"), "", 401, "expired"},
		{"GET /v1/status", ci, "Host: example.com", 200, `"running":true`},
		{"GET /v1/status", ci, "Host: rebound.invalid", 403, "is not called"},
		{"GET /v1/status", ci, "Origin: https://page.invalid", 403, "are not allowed"},
		{"POST /v1/stop", ci, "", 403, "only an admin"},
		{"GET /metrics", ci, "", 403, "only an admin"},
		{"GET /metrics", metrics, "", 200, `mcpx_calls_total{server="t",status="denied"} 1`},
		{"GET /v1/status", metrics, "", 403, "scope metrics"},
		{"GET /v1/namespaces", reader, "", 200, `"t"`},
		{"GET /v1/status", reader, "", 200, `"running":true`},
		{"GET /v1/artifacts", reader, "", 403, "scope read"},
		{"GET /v1/runs/script?run=last", reader, "", 403, "scope read"},
		{"GET /v1/secrets", reader, "", 403, "scope read"},
		{"POST /v1/exec", reader, "", 403, "scope read"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, _ := http.NewRequest(method, "https://"+address+path, nil)
		if c.token != "" {
			request.Header.Set("Authorization", "Bearer "+c.token)
		}
		if name, value, ok := strings.Cut(c.header, ": "); name == "Host" {
			request.Host = value
		} else if ok {
			request.Header.Set(name, value)
		}
		reply, err := web.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(reply.Body)
		if reply.Body.Close(); reply.StatusCode != c.status || !strings.Contains(string(body), c.holds) {
			t.Errorf("%s %s: %d %.300s", c.request, c.header, reply.StatusCode, body)
		}
	}

	running := remote.Start(remote.Command("exec", systemWaiter))
	testbed.Eventually(t, "the run has started", func() bool { return len(system.Status().Runs) == 1 })
	system.Must("token", "revoke", "ci")
	if out, next := running(), remote.Run("exec", "1"); out.Code != api.ExitDenied || !strings.Contains(out.Stderr, "revoked") || next.Code != api.ExitDenied {
		t.Errorf("%+v\n%+v", out, next)
	}
	if found, _ := exec.Command("grep", "-rl", metrics, system.State).Output(); len(found) > 0 || !strings.Contains(system.Must("token", "list"), "scraper") {
		t.Errorf("a token's secret is in %s, or its name is not listed", found)
	}
}
