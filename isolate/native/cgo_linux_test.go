//go:build peers

package native

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/engine"
	"mcpx.dev/mcpx/isolate/spec"
	"mcpx.dev/mcpx/isolate/suite"
	"mcpx.dev/mcpx/isolate/testkit"
)

// On a machine with a C compiler, go install links the guest to the C library.
func TestPeerPromisesHoldAfterAPlainGoInstall(t *testing.T) {
	testkit.Peer(t, "cc")
	guest := filepath.Join(t.TempDir(), "mcpx-guest")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", guest, "./cmd/mcpx-guest")
	build.Dir, build.Env = testkit.Checkout(), append(os.Environ(), "CGO_ENABLED=1")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := engine.WithStaticGuest(Open)(t.Context(), isolate.Host{Guest: guest}); err == nil || !strings.Contains(err.Error(), "cgo") {
		t.Errorf("an engine, which cannot run such a guest, gave %v", err)
	}
	opened, err := Open(t.Context(), isolate.Host{Guest: guest})
	if err != nil {
		t.Fatal(err)
	}
	mounts := []string{spec.GuestPath}
	for _, library := range opened.(*backend).libraries {
		mounts = append(mounts, library.Target)
	}
	suite.Run(t, suite.Subject{Backend: opened, Mounts: mounts})
}
