package native

import (
	"testing"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/suite"
	"mcpx.dev/mcpx/isolate/testkit"
)

func open(t testing.TB) isolate.Backend {
	t.Helper()
	backend, err := Open(t.Context(), isolate.Host{Guest: testkit.Program(t, "cmd/mcpx-guest")})
	if err != nil {
		t.Fatal(err)
	}
	return backend
}

func TestPromises(t *testing.T) { suite.Run(t, suite.Subject{Backend: open(t)}) }
