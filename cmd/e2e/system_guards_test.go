package e2e

import "testing"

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
