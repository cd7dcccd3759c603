//go:build peers

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// governedBed has server-everything as "everything", with a secret to redact and a policy of 100 rules.
// Audit is always on.
func governedBed(b *testing.B) *testbed.Bed {
	bed := testbed.New(b).Servers(testbed.Object{"everything": testbed.Object{
		"command": testkit.Peer(b, "mcp-server-everything"),
		"env":     testbed.Object{"API_TOKEN": "bench-3f9a71c2e8d04b65"},
	}})
	var rules strings.Builder
	rules.WriteString("version: 1\nrules:\n  - {name: no-shouting, tools: [everything.echo], when: 'args.message == \"NO\"', effect: deny}\n")
	for i := range 99 {
		fmt.Fprintf(&rules, "  - {name: rule-%d, tools: [\"*.delete_%d*\"], when: 'has(args.force)', effect: deny}\n", i, i)
	}
	bed.Write(filepath.Join(bed.Home, ".config/mcpx/policy.yaml"), rules.String())
	return bed
}
