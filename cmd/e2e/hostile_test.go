package e2e

import (
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

func TestAHostileGuestEndsOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Install(testkit.Program(t, "isolate/suite/hostile"), "mcpx-guest")
	b.Value(`return "behave"`)
	broker := b.Status().PID
	for _, c := range []struct{ act, flag, limit, says string }{
		{act: "noise", says: "malformed frame"},
		{act: "broker-frame", says: "malformed frame"},
		{act: "bad-head", says: "malformed frame"},
		{act: "admin-op", says: "malformed frame"},
		{act: "bad-value", says: "not JSON"},
		{act: "huge-head", says: "longer than 64KiB"},
		{act: "forged-denial", says: "no"},
		{act: "huge-call", limit: "transfer"},
		{act: "huge-output", limit: "output"},
		{act: "endless-empties", flag: "--max-transfer=1MiB", limit: "transfer"},
		{act: "endless-calls", limit: "calls"},
		{act: "half-frame", flag: "--timeout=300ms", limit: "timeout"},
		{act: "never-reads", flag: "--timeout=300ms", limit: "timeout"},
	} {
		want := api.KindLimit
		if c.limit == "" {
			want = api.KindScript
		}
		failure := b.Exec(`return "`+c.act+`"`, strings.Fields(c.flag)...).Failure
		if failure == nil || failure.Kind != want || failure.Limit != c.limit || !strings.Contains(failure.Message, c.says) {
			t.Errorf("%s: %+v", c.act, failure)
		}
	}
	b.Value(`return "other-identity"`, "--session=attacker")
	if got := b.Value(`return "behave"`); got != `"fine"` || b.Status().PID != broker {
		t.Errorf("afterwards a run gave %s, from broker %d rather than %d", got, b.Status().PID, broker)
	}

	b.Install(testkit.Program(t, "cmd/mcpx-guest"), "mcpx-guest")
	if own, other := b.Value(`await state.keys()`, "--session=attacker"), b.Value(`await state.keys()`, "--session=victim"); own != `["k"]` || other != `[]` {
		t.Errorf("a guest that named another session wrote %s to its own and %s to that one", own, other)
	}
}
