package run

import (
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
)

func TestRecentCountsAllThatItKeeps(t *testing.T) {
	large := strings.Repeat("x", recentBytes/2)
	for _, c := range []struct{ source, name, export, tool string }{{source: large}, {name: large}, {export: large}, {tool: large}} {
		var r recent
		for range 10 {
			request := api.ExecRequest{Source: c.source, Name: c.name, Options: api.Options{Export: c.export}}
			r.remember("me", request, &api.Result{Calls: []api.Receipt{{Server: "s", Tool: c.tool}}})
		}
		if kept := len(r.runs["me"]); kept != 1 {
			t.Errorf("%.10v: %d runs are kept", c, kept)
		}
	}
}
