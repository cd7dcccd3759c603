package e2e

import (
	"path/filepath"
	"testing"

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
