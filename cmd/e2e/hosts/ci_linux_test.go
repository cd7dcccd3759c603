//go:build peers

package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

var action = filepath.Join(testkit.Checkout(), ".github/actions/mcpx")

func TestPeerCIFilesPassTheirLinters(t *testing.T) {
	t.Parallel()
	// actionlint reads an action only through a workflow that uses it.
	sh(t, `cd "$2"; git init --quiet; cp -r "$1/.github" .; mkdir -p .github/workflows; cp "$1/docs/deploy/github-workflow.yml" .github/workflows
		actionlint
		check-jsonschema --builtin-schema vendor.github-actions .github/actions/mcpx/action.yml
		check-jsonschema --builtin-schema vendor.gitlab-ci "$1/docs/deploy/gitlab-ci.yml"
		shellcheck .github/actions/mcpx/*.sh "$1"/docs/deploy/package/*.sh`, testkit.Checkout(), t.TempDir())
}

func TestPeerActionInstallsAndTakesInputsAsData(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	// These two stand in for Ubuntu 24.04: its setting is on, and the profile goes to a file.
	b.Write("ubuntu/cat", "#!/bin/sh\necho 1")
	b.Write("ubuntu/sudo", "#!/bin/sh\ntee "+b.Home+"/profile")
	sh(t, `chmod +x "$1"/ubuntu/*; PATH="$1/ubuntu:$PATH" RUNNER_TEMP="$2" GITHUB_PATH="$2/path" GITHUB_ACTION_PATH="$3" "$3/install.sh"`, b.Project, b.Home, action)
	bin := sh(t, `cat "$1/path"`, b.Home)
	contains(t, sh(t, `apparmor-4 --skip-kernel-load --skip-cache --debug "$1/profile"`, b.Home), "mcpx-action")
	contains(t, sh(t, `cat "$1/profile"`, b.Home), `"`+bin+`/{mcpx,`)

	step := func(inputs ...string) (testbed.Output, string) {
		outputs := b.Write("outputs", "")
		cmd := exec.Command(action + "/run.sh")
		cmd.Dir, cmd.Env = b.Project, append(b.Env, "PATH="+bin+":"+os.Getenv("PATH"), "RUNNER_TEMP="+b.Home, "GITHUB_OUTPUT="+outputs, "GITHUB_ACTIONS=true",
			"INPUT_SCRIPT=my script.ts", "INPUT_ARGS=", "INPUT_CONFIG=", "INPUT_POLICY=", "INPUT_POLICY_VARS=", "INPUT_FAIL_ON_DENIED=true")
		cmd.Env = append(cmd.Env, inputs...)
		return b.Start(cmd)(), sh(t, `cat "$1"`, outputs)
	}
	b.Write(".mcp.json", `{"mcpServers": {"t": {"command": "false"}}}`)
	b.Write("my script.ts", `console.log("::error::forged"); return args.join("\n")`)
	out, outputs := step("INPUT_ARGS=$(echo run) *\n--help\nexit-code=9\n")
	contains(t, outputs, "exit-code=0\n", `result="$(echo run) *\n--help\nexit-code=9"`)
	if out.Code != 0 || strings.Count(outputs, "\n") != 2 || strings.Contains(out.Stdout, "::error::") {
		t.Errorf("%+v, with outputs:\n%s", out, outputs)
	}

	b.Servers(testbed.Object{"t": testbed.Fixture(t)})
	b.Write("my script.ts", `await t.say({text: "one"}).catch(() => {})`)
	b.Write("policy.yaml", "version: 1\ndefault: deny\nrules: [{name: only, tools: [t.say], when: args.text == vars.word, effect: allow}]")
	for word, code := range map[string]int{"one": 0, "two": 77} {
		if out, _ := step("INPUT_CONFIG="+b.Home+"/.config/mcpx/config.json", "INPUT_POLICY=policy.yaml", "INPUT_POLICY_VARS=word="+word+"\n"); out.Code != code {
			t.Errorf("with word=%s: %+v", word, out)
		}
	}
}
