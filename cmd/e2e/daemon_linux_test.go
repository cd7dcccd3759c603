package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

func TestTenFirstCommandsShareOneBroker(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	for _, start := range []string{"a fresh home", "a stale socket"} {
		var waits []func() testbed.Output
		for range 10 {
			waits = append(waits, b.Start(b.Command("exec", `(await t.count()).n`)))
		}
		counts := map[string]bool{}
		for _, wait := range waits {
			if out := wait(); out.Code != 0 || counts[out.Stdout] {
				t.Fatalf("from %s: %+v after %v", start, out, counts)
			} else {
				counts[out.Stdout] = true
			}
		}
		if err := syscall.Kill(b.Status().PID, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		testbed.Eventually(t, "the broker is gone", func() bool { return strings.HasPrefix(b.Run("status").Stdout, "no broker") })
	}
}

func TestAnUpgradeReplacesTheBrokerBetweenRuns(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Install(testkit.Program(t, "cmd/mcpxd"), "mcpxd")
	waiting := b.Start(b.Command("exec", "--session=s", `while (!await state.get("go")) await new Promise(r => setTimeout(r, 50)); return "whole"`))
	testbed.Eventually(t, "the run has started", func() bool { return len(b.Status().Runs) == 1 })
	before := b.Status().Started

	b.Install(testkit.Program(t, "cmd/mcpxd"), "mcpxd")
	if during := b.Status().Started; !during.Equal(before) {
		t.Error("the broker was replaced in the middle of a run")
	}
	b.Value(`await state.set("go", true)`, "--session=s")
	if out := waiting(); out.Stdout != "whole\n" {
		t.Errorf("%+v", out)
	}
	testbed.Eventually(t, "the broker is replaced", func() bool { return b.Status().Started.After(before) })
	if kept := b.Value(`await state.get("go")`, "--session=s"); kept != "true" {
		t.Errorf("state after the upgrade: %s", kept)
	}
}

func TestAnIdleBrokerLeaves(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Env = append(b.Env, "MCPX_IDLE_TIMEOUT=200ms")
	b.Value(`await new Promise(r => setTimeout(r, 700))`)
	testbed.Eventually(t, "the socket is gone", func() bool {
		_, err := os.Stat(filepath.Join(b.State, "mcpx.sock"))
		return os.IsNotExist(err)
	})
	b.Value(`1`)
}

func TestLeavingEndsTheRunAndCancelsItsCalls(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	const script = `await t.sleep({ms: 600000})`
	sleepers := func(field string, want int) {
		testbed.Eventually(t, field+" sleepers are counted", func() bool { return b.Value(`(await t.sleepers()).`+field) == fmt.Sprint(want) })
	}

	cmd := b.Command("exec", "--json", script)
	wait := b.Start(cmd)
	sleepers("now", 1)
	_ = cmd.Process.Signal(os.Interrupt)
	out := wait()
	if result := testbed.Decode[api.Result](t, out.Stdout); out.Code != api.ExitInterrupted || result.Failure.Kind != api.KindCancelled || result.Calls[0].Status != api.CallUnknown {
		t.Errorf("%+v", out)
	}
	sleepers("cancelled", 1)
	sleepers("now", 0)

	ctx, hangUp := context.WithCancel(t.Context())
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://mcpx/v1/exec", strings.NewReader(`{"source": "`+script+`", "options": {"output": "stream"}}`))
	reply, err := b.HTTP().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if first, _ := bufio.NewReader(reply.Body).ReadString('\n'); !strings.HasPrefix(first, `data: {"type":"start"`) {
		t.Errorf("the stream began with %q", first)
	}
	sleepers("now", 1)
	hangUp()
	sleepers("cancelled", 2)
	testbed.Eventually(t, "no run is left", func() bool { return len(b.Status().Runs) == 0 })
}

// Promise 1. The namespace limit that is lowered is that of a user namespace made for the test.
func TestNoContainerMeansNoRun(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	if out := b.Must("exec", "--no-daemon", `console.log("ran")`); out != "ran\n" {
		t.Fatalf("the control printed %q", out)
	}
	cmd := exec.Command("unshare", "--user", "--map-root-user", "sh", "-c", `echo 0 > /proc/sys/user/max_user_namespaces && exec mcpx exec --no-daemon 'console.log("ran")'`)
	cmd.Dir, cmd.Env = b.Project, b.Env
	if out := b.Start(cmd)(); out.Code != api.ExitUnavailable || out.Stdout != "" || !strings.Contains(out.Stderr, "cannot make a container") || !strings.Contains(out.Stderr, "hint: ") {
		t.Errorf("%+v", out)
	}
}
