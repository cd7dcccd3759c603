//go:build peers

package bench

import (
	"fmt"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

// BenchmarkS7 is discovery over 5,000 tools on 20 servers, as whole processes, beside mcpx --version.
func BenchmarkS7(b *testing.B) {
	servers := testbed.Object{}
	for i := range 20 {
		server := testbed.Fixture(b)
		server["env"] = testbed.Object{"MANY_TOOLS": "250", "WHICH": fmt.Sprint(i)}
		servers[fmt.Sprint("s", i)] = server
	}
	bed := testbed.New(b).Servers(servers)
	bed.Must("ls")
	for _, job := range []struct {
		args []string
		want string
	}{
		{[]string{"ls"}, "s19"},
		{[]string{"search", "create", "issues"}, ".create_issue_"},
		{[]string{"types", "s7"}, "list_issue_0("},
	} {
		b.Run(job.args[0], func(b *testing.B) {
			compare(b, 200, 0,
				func() { mustPrint(b, bed.Command(job.args...), job.want) },
				func() { mustPrint(b, bed.Command("--version"), "mcpx") })
		})
	}
}
