package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/broker/audit"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

// A limit on file size fails writes as a full disk does, partway through a line, and needs no mount.
func TestAFullDiskSendsNoCallWithoutItsRecord(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	b.Value("await t.count()")
	pid := b.Status().PID
	info, err := os.Stat(auditFile(b))
	var roomy unix.Rlimit
	if err == nil {
		err = unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &roomy)
	}
	if err == nil {
		err = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(info.Size()) + 4000, Max: roomy.Max}, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	refusals := b.Value(`const all = await Promise.allSettled(Array.from({length: 40}, () => t.count())); return all.flatMap(r => r.reason?.message ?? [])`)
	if out := b.Run("call", "t.count"); out.Code == 0 || !strings.Contains(refusals, "cannot write the audit log") {
		t.Errorf("with no room: %+v and %s", out, refusals)
	}
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, &roomy, nil); err != nil {
		t.Fatal(err)
	}
	received := b.Value("(await t.count()).n")
	if recorded := len(auditRecords(b, "--type", audit.Call)); received != strconv.Itoa(recorded) || recorded < 3 {
		t.Errorf("the server got %s calls, and the log has %d", received, recorded)
	}
	b.Must("audit", "verify")
}

func TestAKilledBrokerLeavesTheRecordOfACallInFlight(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	b.Must("call", "t.say")
	wait := b.Start(b.Command("exec", "await t.sleep({ms: 600000})"))
	testbed.Eventually(t, "the server has the call", func() bool { return strings.Contains(b.Must("call", "t.sleepers"), `"now":1`) })
	if err := unix.Kill(b.Status().PID, unix.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if out := wait(); !strings.Contains(out.Stderr, "mcpx audit log") {
		t.Errorf("got %+v", out)
	}
	b.Must("call", "t.say")
	if records := auditRecords(b, "--tool", "t.sleep"); len(records) != 1 || records[0].Type != audit.Call || string(records[0].Args) != `{"ms":600000}` {
		t.Errorf("got %+v", records)
	}
	b.Must("audit", "verify")
}
