package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

func TestDoctorPassesAHealthyHost(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	b.Write(".mcpx/policy.yaml", "version: 1\nlimits: {cpu: 5s}\nrules: [{name: typo, tools: [t.ehco], effect: deny}]\n")
	found := b.Doctor(0)
	found.Want("container native", api.CheckOK, "ran a script on quickjs")
	found.Want("confinement", api.CheckOK, "namespaces")
	found.Want("cgroup", api.CheckOK, "none")
	found.Want("limit cpu", api.CheckOK, "5s, by the broker's meter")
	found.Want("server t", api.CheckOK, "answers")
	found.Want("policy project", api.CheckOK, "policy.yaml")
	found.Want("policy", api.CheckWarning, "t.ehco")
}

func TestDoctorNamesEachFaultAndItsFix(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-hunter2"
	b := testbed.New(t)
	program := b.Write("server", "#!/bin/sh\nexec "+testbed.Fixture(t)["command"].(string))
	if err := os.Chmod(program, 0o755); err != nil {
		t.Fatal(err)
	}
	b.Env = append(b.Env, "GOOD_TOKEN="+secret)
	b.Servers(testbed.Object{
		"once":   testbed.Object{"command": program, "env": testbed.Object{"A": "${GOOD_TOKEN}", "B": "${ABSENT:-x}"}},
		"lacks":  testbed.Object{"command": program, "env": testbed.Object{"A": "${secret:one}", "B": "${TWO}"}},
		"leaker": testbed.Object{"command": "sh", "args": []string{"-c", `echo "ok       $A" >&2; exit 3`}, "env": testbed.Object{"A": "${GOOD_TOKEN}"}},
	})
	found := b.Doctor(1)
	found.Want("container native", api.CheckOK, "")
	found.Want("secret ${GOOD_TOKEN}", api.CheckOK, "")
	found.Want("secret ${ABSENT}", api.CheckOK, "")
	found.Want("secret ${secret:one}", api.CheckFailed, "mcpx secret set one")
	found.Want("secret ${TWO}", api.CheckFailed, "export TWO")
	found.Want("server once", api.CheckOK, "")
	found.Want("server leaker", api.CheckFailed, "status 3")

	// Its listing is cached, which must not make a server that has since broken pass.
	b.Must("stop")
	b.Write("server", "#!/bin/sh\nexit 4")
	b.Doctor(1).Want("server once", api.CheckFailed, "status 4")

	text := b.Run("doctor").Stdout
	if strings.Contains(text, secret) || !strings.Contains(text, "\n         ok       [redacted:") || !strings.Contains(text, "fix: run: mcpx secret set one") {
		t.Errorf("as text:\n%s", text)
	}
}

func TestDoctorStillTriesAContainerWhenNothingElseLoads(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write(".mcp.json", `{"mcpServers": {"t": {"command": "touch", "args": ["started"]}}}`)
	b.Write(".mcpx/policy.yaml", "version: 1\ndefault: maybe\n")
	found := b.Doctor(1)
	found.Want("config", api.CheckFailed, "mcpx trust")
	found.Want("policy", api.CheckFailed, "policy.yaml:2")
	found.Want("server", api.CheckSkipped, "")
	found.Want("container native", api.CheckOK, "")
	if _, err := os.Stat(filepath.Join(b.Project, "started")); err == nil {
		t.Error("an untrusted server was started")
	}
	b.Doctor(1, "--isolate", "none").Want("container", api.CheckFailed, "the backends are")
}

func TestDoctorWorksWhenTheBrokerCannotStart(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Env = append(b.Env, "MCPX_STATE_DIR="+b.Write("a-file", ""))
	found := b.Doctor(1)
	found.Want("broker personal", api.CheckFailed, "MCPX_STATE_DIR")
	found.Want("container native", api.CheckOK, "")
	found.Want("config", api.CheckSkipped, "")
}
