//go:build peers

package openapi

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/isolate/testkit"
)

func github(t testing.TB) *config.Server {
	return &config.Server{OpenAPI: filepath.Join(testkit.Package(t, "@octokit/openapi"), "generated", "api.github.com.json"), BaseURL: mirror(t)}
}

func TestPeerGitHub(t *testing.T) {
	conn, tools := dial(t, github(t))
	size := 0
	for name, tool := range tools {
		size += len(tool.Description) + len(tool.InputSchema) + len(tool.OutputSchema)
		for _, text := range []json.RawMessage{tool.InputSchema, tool.OutputSchema} {
			if text == nil {
				continue
			}
			var schema jsonschema.Schema
			err := json.Unmarshal(text, &schema)
			if err == nil {
				_, err = schema.Resolve(nil)
			}
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if t.Logf("%d tools in %d bytes", len(tools), size); len(tools) < 1000 || size > 5<<20 {
		t.Error("the listing is incomplete, or not compact")
	}
	const want = `POST /repos/o/r/issues {"title":"t"}`
	if got := call(t, conn, "issues_create", `{"owner":"o","repo":"r","body":{"title":"t"}}`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkPeerLoadGitHub(b *testing.B) {
	server := github(b)
	for b.Loop() {
		dial(b, server)
	}
}
