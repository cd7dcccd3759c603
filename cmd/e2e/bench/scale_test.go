//go:build peers

package bench

import (
	"fmt"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

// Ten times the work beside a tenth of it done ten times: a ratio near 1 means that cost follows the job.
func BenchmarkTenfold(b *testing.B) {
	for _, c := range []struct {
		name, script string
		usual        int
	}{
		{"Calls", `await Promise.all(Array.from({length: %d}, (_, i) => t.echo({i}))); return 'done'`, 1000},
		{"Lines", `for (let i = 0; i < %d; i++) console.log(i); return 'done'`, 10000},
		{"StateKeys", `for (let i = 0; i < %d; i++) await state.set('k' + i, i); await state.keys(); return 'done'`, 50},
	} {
		b.Run(c.name, func(b *testing.B) {
			bed := testbed.WithFixture(b)
			run := func(n int) { mustPrint(b, bed.Command("exec", "--max-calls=10000", fmt.Sprintf(c.script, n)), "done") }
			compare(b, 3, rest, func() { run(10 * c.usual) }, func() {
				for range 10 {
					run(c.usual)
				}
			})
		})
	}

	// A run of one session among a thousand that hold state, beside one among a hundred.
	b.Run("Sessions", func(b *testing.B) {
		among := func(sessions int) func() {
			broker := testbed.WithFixture(b).HTTP()
			run := func(session int) {
				body := fmt.Sprintf(`{"source": "await state.set('k', await t.count()); return 'done'", "options": {"session": "s%d"}}`, session)
				mustPost(b, broker, "http://mcpx/v1/exec", body, "done")
			}
			for session := range sessions {
				run(session)
			}
			return func() { run(0) }
		}
		compare(b, 100, rest, among(1000), among(100))
	})
}
