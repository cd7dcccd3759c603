package session

import (
	"os"
	"slices"
	"testing"

	"mcpx.dev/mcpx/broker/api"
)

func openOn(t *testing.T, dir, replica string, caller api.Caller) *Session {
	t.Helper()
	store := NewStore(dir)
	store.Replica = replica
	session, err := store.Open(caller, "run")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	return session
}

func TestOpenSessionSeesAnotherReplicasLabels(t *testing.T) {
	dir := t.TempDir()
	child := openOn(t, dir, "a", api.Caller{Principal: "p", Session: "child", Parent: "parent"})
	parent := openOn(t, dir, "b", api.Caller{Principal: "p", Session: "parent"})
	if parent.Label([]string{"session"}, false) != nil || parent.Label([]string{"principal"}, true) != nil || child.Refresh() != nil {
		t.Fatal("cannot label")
	}
	if got := child.Labels(); !slices.Equal(got, []string{"principal", "session"}) {
		t.Errorf("got %v", got)
	}
	if err := os.WriteFile(parent.own.file().Path, []byte("torn"), 0o600); err != nil {
		t.Fatal(err)
	}
	if child.Refresh() == nil {
		t.Error("labels that cannot be read passed for none")
	}
}

func TestEachMoveIsReportedOnce(t *testing.T) {
	dir := t.TempDir()
	for i, step := range []struct {
		replica string
		moved   bool
	}{{"", false}, {"a", false}, {"a", false}, {"b", true}, {"b", false}, {"a", true}} {
		if moved, err := openOn(t, dir, step.replica, api.Caller{Principal: "p", Session: "s"}).Arrive(); moved != step.moved || err != nil {
			t.Errorf("run %d, on %q: moved=%v, %v", i, step.replica, moved, err)
		}
	}
}
