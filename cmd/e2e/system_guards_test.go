package e2e

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

func TestAUsersLockNamesNoPathOfTheBrokers(t *testing.T) {
	t.Parallel()
	system := systemWith(t, "version: 1").Up()
	user := system.User("")
	user.Must("lock")
	user.Value(`await t.echo()`) // which sends the lock, under its path
	write := `await t.attempt({do: "write", on: "` + user.Project + `/mcpx.lock"})`
	if got := system.User("").Value(write); got != `"ok"` {
		t.Errorf("one user's request closed a path to everyone's servers: %s", got)
	}
}

func TestSystemServersCannotReachTheBrokersFiles(t *testing.T) {
	t.Parallel()
	release := testbed.Fixture(t)
	release["auth"] = []testbed.Object{{"groups": []string{"release"}, "type": "env", "name": "KEY", "value": "${file:release-token}"}}
	system := testbed.NewSystem(t, "", testbed.Object{"t": testbed.Fixture(t), "release": release}, "version: 1")
	token, notes := system.Write(system.Home+"/release-token", "for-the-release-group"), system.Write("notes", "open")
	_, tls := systemCertificate(t, system)
	user := system.Up(tls...).User("")
	user.Must("ls")
	listings, _ := filepath.Glob(system.Home + "/cache/catalog-*/*.json")
	for _, c := range []struct{ do, on, want string }{
		{"read", notes, "open"},
		{"write", system.Etc + "/policy.yml", "read-only file system"},
		{"read", system.Etc + "/config.json", "permission denied"},
		{"read", token, "permission denied"},
		{"read", system.Project + "/key.pem", "permission denied"},
		{"read", listings[0], "permission denied"},
	} {
		if got := user.Value(`await t.attempt({do: "` + c.do + `", on: "` + c.on + `"}).then(said => typeof said == "string" ? said : "JSON")`); got != `"`+c.want+`"` {
			t.Errorf("%s %s: %.60s", c.do, c.on, got)
		}
	}
}

func TestAnUploadCannotForgeAnAdminsLabel(t *testing.T) {
	t.Parallel()
	user := systemWith(t, `rules:
  - {tools: [t.echo], label: reviewed}
  - {tools: [t.count], when: '!("reviewed" in labels)', effect: deny}
  - {tools: [t.say], when: '"private" in labels', effect: deny}`).Up().User("")
	user.Value(`await t.echo(); await t.count(); await t.say({text: ""})`, "--session=earned")
	reply, err := user.HTTP().Post("http://mcpx/v1/artifacts", "application/json", strings.NewReader(`{"name": "a", "text": "a", "labels": ["reviewed", "private"]}`))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	user.Env = append(user.Env, "MCPX_SESSION_ID=claimed")
	user.Must("artifact", "get", testbed.Decode[api.Artifact](t, string(body)).ID)
	for _, script := range []string{`await t.count()`, `await t.say({text: ""})`} {
		if result := user.Exec(script); result.ExitCode != api.ExitDenied {
			t.Errorf("%s was allowed, with the labels %v", script, result.Labels)
		}
	}
}

func TestAPinnedTokenReleasesNoOtherSession(t *testing.T) {
	t.Parallel()
	system, address := systemWith(t, "version: 1"), testbed.FreeAddress(t)
	system.Up("--listen", address)
	holder := func(session string) *testbed.Bed {
		b, token := system.User(""), strings.TrimSpace(system.Must("token", "create", "agents", "--session", session))
		b.Env = append(b.Env, "MCPX_DAEMON_ENDPOINT=http://"+address, "MCPX_TOKEN="+token)
		return b
	}
	one, two := holder("one"), holder("two")
	one.Value(`await state.set("k", 1)`)
	if out := two.Run("session", "release", "one"); out.Code != api.ExitDenied || one.Value(`await state.get("k")`) != "1" {
		t.Errorf("%+v", out)
	}
	held, _ := http.NewRequest(http.MethodGet, "http://"+address+"/v1/session/hold?release=true", nil)
	held.Header.Set("Authorization", "Bearer "+strings.TrimPrefix(one.Env[len(one.Env)-1], "MCPX_TOKEN="))
	reply, err := http.DefaultClient.Do(held)
	if err != nil || reply.StatusCode != http.StatusOK {
		t.Fatal(err, reply)
	}
	reply.Body.Close() // as one of its agents' `mcpx serve` ends
	testbed.Eventually(t, "the hold has ended", func() bool { return !strings.Contains(one.Must("session", "list", "--json"), `"one"`) })
	if one.Value(`await state.get("k")`) != "1" {
		t.Error("the end of a connection released the pinned session")
	}
	one.Must("session", "release", "one")
	one.Value(`if (await state.get("k")) throw new Error("kept")`)
}

func TestALargePolicyReachesASystemBrokerByEveryDoor(t *testing.T) {
	t.Parallel()
	user := systemWith(t, "version: 1").Up().User("")
	user.Write(".mcpx/policy.yaml", strings.Repeat("# as long as a real lock file\n", 10_000)+"rules: [{tools: [t.count], effect: deny}]")
	if out := user.Run("ls", "t"); !strings.Contains(out.Stdout, "echo") || strings.Contains(out.Stdout, "count(") {
		t.Errorf("ls: %.300v", out)
	}
	if out := user.Run("serve"); out.Code != 0 {
		t.Errorf("serve: %.300v", out)
	}
}

func TestAUserCannotMakeTheBrokerHoldAWholeAuditLog(t *testing.T) {
	t.Parallel()
	user := systemWith(t, "version: 1").Up().User("")
	user.Must("audit", "log", "-n", "10000")
	if out := user.Run("audit", "log", "-n", "10001"); out.Code != api.ExitUsage || !strings.Contains(out.Stderr, "--since") {
		t.Errorf("%+v", out)
	}
}
