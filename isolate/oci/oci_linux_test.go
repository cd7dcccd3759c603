//go:build peers

package oci

import (
	"errors"
	"strings"
	"testing"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/enginetest"
	"mcpx.dev/mcpx/isolate/suite"
	"mcpx.dev/mcpx/isolate/testkit"
)

func open(t *testing.T, r Runtime) isolate.Backend {
	backend, err := r.Open(t.Context(), isolate.Host{Guest: testkit.Program(t, "cmd/mcpx-guest"), Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { backend.Close() })
	return backend
}

// CI runs this one as root, whose containers must be nobody's.
func TestPeerRuncForAnyUser(t *testing.T) {
	suite.Run(t, suite.Subject{Backend: open(t, Runc), Supervised: true})
}

func TestPeerRootlessRunc(t *testing.T) { enginetest.Run(t, enginetest.Subject{Open: Runc.Open}) }

func TestPeerRootlessRunsc(t *testing.T) {
	enginetest.Run(t, enginetest.Subject{Open: Runsc.Open, OwnKernel: true})
}

func TestPeerRootlessCrun(t *testing.T) {
	if !enginetest.CrunRefuses() {
		enginetest.Run(t, enginetest.Subject{Open: Crun.Open})
		return
	}
	_, err := open(t, Crun).Start(t.Context(), suite.ProbeRoot(t, "node"))
	if failure, ok := errors.AsType[*isolate.Unavailable](err); !ok || !strings.Contains(err.Error(), "hybrid") || !strings.Contains(failure.Remedy, "--isolate=runc") {
		t.Fatalf("got %v, want crun's refusal and a remedy", err)
	}
	t.Skip("crun refuses this host's cgroups, and mcpx says so")
}
