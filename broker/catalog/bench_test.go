package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
)

func manyTools(first, n int) []api.Tool {
	verbs := strings.Fields("list get create update delete search merge close export")
	nouns := strings.Fields("issue user file invoice message branch ticket order report comment page")
	tools := make([]api.Tool, n)
	for i := range tools {
		verb, noun := verbs[(first+i)%len(verbs)], nouns[(first+i)%len(nouns)]
		tools[i] = api.Tool{
			Name:        fmt.Sprintf("%s_%s_%d", verb, noun, first+i),
			Description: fmt.Sprintf("Will %s one %s of the account. It needs a token that may do so.", verb, noun),
			InputSchema: json.RawMessage(`{"properties":{"id":{"type":"string","description":"Which one."},"limit":{"type":"integer"}},"required":["id"]}`),
		}
	}
	return tools
}

func BenchmarkWarm(b *testing.B) {
	for _, size := range []struct{ servers, tools int }{{50, 100}, {1, 5000}, {500, 100}} {
		w, ctx := newWorld(b), b.Context()
		for i := range size.servers {
			w.add(fmt.Sprint("s", i), manyTools(i*size.tools, size.tools)...)
		}
		for _, job := range []struct {
			name string
			run  func()
		}{
			{"ls", func() { w.Namespaces(ctx) }},
			{"search", func() { w.Search(ctx, "create issues for the account", 0, nil) }},
			{"types", func() { _, _ = w.Types(ctx, []string{"s0"}, TypeScript) }},
			{"catalog", func() { w.Overview(ctx, 0, "") }},
			{"call", func() { _, tool, _ := w.Resolve(ctx, "s0", "list_issue_0"); tool.Observe(nil, bytesAsGiven) }},
			{"wrong name", func() { _, _, _ = w.Resolve(ctx, "s0", "lst_issue") }},
		} {
			b.Run(fmt.Sprintf("%dx%d/%s", size.servers, size.tools, job.name), func(b *testing.B) {
				job.run()
				for b.Loop() {
					job.run()
				}
			})
		}
		w.Cache.observing.Lock() // lets the last observation end before its directory goes
	}
}
