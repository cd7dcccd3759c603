//go:build peers

package containerd

import (
	"os"
	"testing"

	"mcpx.dev/mcpx/isolate/enginetest"
)

func TestPeerRootlessContainerd(t *testing.T) {
	enginetest.Run(t, enginetest.Subject{
		Open:  Open,
		Start: func(t *testing.T) { t.Setenv("CONTAINERD_ADDRESS", enginetest.Containerd(t)) },
		Names: func(t *testing.T) []string {
			return enginetest.Words(t, "ctr", "--address", os.Getenv("CONTAINERD_ADDRESS"), "--namespace=mcpx", "containers", "list", "--quiet")
		},
	})
}
