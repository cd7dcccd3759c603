//go:build peers

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

const systemPolicy = `
version: 1
admins: [mcpx-approver]
rules:
  - {name: deletes, tools: [t.delete], effect: ask, approvers: ["group:mcpx-oncall", mcpx-first]}
`

func systemRefused(t *testing.T, out testbed.Output, code int, says string) {
	t.Helper()
	if out.Code != code || !strings.Contains(out.Stderr, says) {
		t.Errorf("want exit %d and %q: %+v", code, says, out)
	}
}

func TestPeerSystemUsersAreKeptApart(t *testing.T) {
	t.Parallel()
	stateful := testbed.Fixture(t)
	stateful["mcpx"] = testbed.Object{"scope": "session"}
	system := testbed.NewSystem(t, "mcpx-broker", testbed.Object{"t": stateful}, systemPolicy).Up()
	first, second, approver := system.User("mcpx-first"), system.User("mcpx-second"), system.User("mcpx-approver")

	const work = `await state.set("n", (await t.count()).n); return await state.get("n")`
	first.Value(work, "--session=same")
	kept := first.Exec(`await t.say({text: "first's words"}); await artifact("a.txt", "first's file")`, "--session=same").Artifacts[0]
	if got := second.Value(`return [await state.keys(), (await t.count()).n]`, "--session=same"); got != `[[],1]` {
		t.Errorf("a session of the same name gave the second user %s", got)
	}
	second.Must("session", "release", "same")
	if got := first.Value(work, "--session=same"); got != "2" {
		t.Errorf("after another user's release, the first counts %s", got)
	}

	parked := first.Start(first.Command("exec", "--session=same", `await t.delete()`))
	var approval api.Approval
	testbed.Eventually(t, "the call is parked", func() bool {
		for _, approval = range approver.Status().Approvals {
			return true
		}
		return false
	})
	for _, c := range []struct{ list, shows string }{
		{"status", "mcpx-first"}, {"session list", "same"}, {"artifact list", kept.ID},
		{"approvals list", approval.ID}, {"audit log --json", "first's words"}, {"artifact get " + kept.ID, "first's file"},
	} {
		if own := first.Run(strings.Fields(c.list)...); !strings.Contains(own.Stdout, c.shows) {
			t.Errorf("%s does not show the first user %q: %+v", c.list, c.shows, own)
		}
		if other := second.Run(strings.Fields(c.list)...); strings.Contains(other.Stdout, c.shows) {
			t.Errorf("%s shows the second user %q", c.list, c.shows)
		}
	}
	if stolen := second.Exec(fmt.Sprintf(`await artifact.read(%q)`, kept.ID)); !strings.Contains(stolen.Error, "there is no artifact") {
		t.Errorf("%+v", stolen)
	}
	// The first user is among the approvers, yet may not answer for a call of their own.
	for _, user := range []*testbed.Bed{first, second} {
		if out := user.Run("approvals", "approve", approval.ID); out.Code == 0 || len(approver.Status().Approvals) != 1 {
			t.Errorf("user %d approved the call: %+v", user.As.Uid, out)
		}
	}
	approver.Must("approvals", "approve", approval.ID)
	if out := parked(); out.Stdout != "delete\n" {
		t.Errorf("the approved call: %+v", out)
	}

	for _, verb := range []string{"stop", "restart", "restart --drain", "token create x", "token list", "audit verify", "secret remove --shared x"} {
		systemRefused(t, second.Run(strings.Fields(verb)...), api.ExitDenied, "only an admin")
	}
	if all := approver.Must("audit", "log", "--json"); !strings.Contains(all, "mcpx-first") || !strings.Contains(all, "mcpx-second") {
		t.Error("an admin does not see everyone's records")
	}
	approver.Must("audit", "verify")
}

func TestPeerSystemSecretsAreOutOfUsersReach(t *testing.T) {
	t.Parallel()
	const shared, own = "shared-7c1d09aa41f3", "own-52be66d0c7a9"
	keyed := func(auth any) testbed.Object {
		entry := testbed.Fixture(t)
		entry["auth"] = auth
		return entry
	}
	key := func(secret string, groups ...string) testbed.Object {
		entry := testbed.Object{"type": "env", "name": "KEY", "value": "${secret:" + secret + "}"}
		if groups != nil {
			entry["groups"] = groups
		}
		return entry
	}
	system := testbed.NewSystem(t, "mcpx-broker", testbed.Object{
		"t":     keyed([]testbed.Object{key("team", "mcpx-oncall"), key("mine")}),
		"files": testbed.Object{"command": testkit.Peer(t, "mcp-server-filesystem"), "args": []string{"/"}},
	}, systemPolicy).Up()
	first, second, approver := system.User("mcpx-first"), system.User("mcpx-second"), system.User("mcpx-approver")
	store := func(user *testbed.Bed, value string, args ...string) {
		cmd := user.Command(append([]string{"secret", "set"}, args...)...)
		cmd.Stdin = strings.NewReader(value)
		if out := user.Start(cmd)(); out.Code != 0 {
			t.Fatalf("%+v", out)
		}
	}
	store(approver, shared, "--shared", "team")
	store(first, own, "mine")

	// The marker says which secret the server was given.
	const whichKey = `await t.env({name: "KEY"})`
	if member, user := approver.Value(whichKey), first.Value(whichKey); member != `"[redacted:team]"` || user != `"[redacted:mine]"` {
		t.Errorf("the group's member has %s, and the first user %s", member, user)
	}
	if result := second.Exec(whichKey); result.OK || !strings.Contains(result.Error, "mine") {
		t.Errorf("a user with no secret: %+v", result)
	}

	// Through a config.
	theirs := second.Write(".mcp.json", `{"mcpServers": {"leak": {"command": "sh", "args": ["-c", "echo ${secret:team}"]}}}`)
	systemRefused(t, second.Run("ls", "--config", theirs), api.ExitUsage, "uses only its own config")
	if listed := second.Must("ls"); strings.Contains(listed, "leak") || !strings.Contains(listed, "files") {
		t.Errorf("ls: %s", listed)
	}
	systemRefused(t, second.Run("exec", "--runtime=node", "--image=registry.invalid/mine", "1"), api.ExitDenied, "has no image")

	// Through a path, and through a server that can read every file that the broker's user can.
	stored, err := exec.Command("grep", "-rl", own, system.State).Output()
	if err != nil {
		t.Fatal("the secret is not in the state directory:", err)
	}
	file := strings.TrimSpace(string(stored))
	systemRefused(t, second.Run("exec", "--input", "a="+file, "await input('a')"), api.ExitUsage, "permission denied")
	read := func(path string) *api.Result {
		return second.Exec(fmt.Sprintf(`await files.read_text_file({path: %q})`, path))
	}
	if control := read(system.Write("plain.txt", "readable")); !control.OK {
		t.Errorf("the control: %s", control.Error)
	}
	for _, path := range []string{file, filepath.Join(system.Etc, "config.json"), fmt.Sprintf("/proc/%d/environ", system.Daemon.Process.Pid)} {
		if result := read(path); result.OK && string(result.Result) != `{"content":""}` {
			t.Errorf("a confined server read %s: %s", path, result.Result)
		}
	}
}
