//go:build peers

package bench

import (
	"os/exec"
	"testing"
	"time"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// dataHeavy builds, writes, parses, sorts and groups rows.
const dataHeavy = `
let total = 0
for (let round = 0; round < 4; round++) {
	const made = Array.from({length: 50000}, (_, i) => ({id: i, team: "team" + i % 97, score: i * 7919 % 10007}))
	const rows = JSON.parse(JSON.stringify(made)).sort((a, b) => a.score - b.score)
	const teams = new Map()
	for (const row of rows) teams.set(row.team, (teams.get(row.team) ?? 0) + row.score)
	total += teams.size
}
console.log("teams", total)`

// BenchmarkS6 runs a data-heavy script with mcpx run, beside the bare runtime. Both are whole processes.
func BenchmarkS6(b *testing.B) {
	for _, bare := range [][]string{{"bun"}, {"deno", "run"}, {"node"}} {
		b.Run(bare[0], func(b *testing.B) {
			bed := testbed.New(b)
			script := bed.Write("heavy.js", dataHeavy)
			compare(b, 9, 150*time.Millisecond,
				func() { mustPrint(b, bed.Command("run", "--runtime", bare[0], script), "teams 388") },
				func() { mustPrint(b, exec.Command(testkit.Peer(b, bare[0]), append(bare[1:], script)...), "teams 388") })
		})
	}
}
