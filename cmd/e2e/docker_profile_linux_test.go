//go:build peers

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/enginetest"
	"mcpx.dev/mcpx/isolate/testkit"
)

func TestPeerRootlessInsideDockerWithOurSeccompProfile(t *testing.T) {
	b, host := testbed.New(t), enginetest.Docker(t)
	profile, err := exec.Command(testkit.Program(t, "docs/deploy/seccomp")).Output()
	if err != nil {
		t.Fatal(err)
	}
	docker := func(args ...string) testbed.Output {
		return b.Start(exec.Command(testkit.Peer(t, "docker"), append([]string{"--host", host}, args...)...))()
	}
	if out := docker("import", b.Write("empty.tar", strings.Repeat("\x00", 1024)), "empty"); out.Code != 0 {
		t.Fatalf("%+v", out)
	}
	seccomp := "--security-opt=seccomp=" + b.Write("seccomp.json", string(profile))
	for _, step := range []struct {
		options []string
		code    int
		says    string
	}{
		{nil, 1, "--security-opt seccomp=/usr/share/mcpx/seccomp.json"},
		{[]string{seccomp}, 0, "--security-opt systempaths=unconfined"},
		{[]string{seccomp, "--security-opt=systempaths=unconfined"}, 0, "ok       confinement"},
	} {
		args := append([]string{"run", "--rm", "--network=none", "--cap-drop=ALL", "--user=1000:1000", "--tmpfs=/tmp", "--env=HOME=/tmp", "--volume=" + b.Bin + ":/bin:ro"}, step.options...)
		if out := docker(append(args, "empty", "/bin/mcpx", "doctor")...); out.Code != step.code || !strings.Contains(out.Stdout, step.says) {
			t.Errorf("with %q: %+v", step.options, out)
		}
	}
}
