//go:build peers

package oci

import (
	"testing"

	"mcpx.dev/mcpx/isolate/enginetest"
)

func TestPeerRunc(t *testing.T) { enginetest.Run(t, enginetest.Subject{Open: Runc.Open}) }

func TestPeerCrun(t *testing.T) { enginetest.Run(t, enginetest.Subject{Open: Crun.Open}) }

func TestPeerRunsc(t *testing.T) {
	enginetest.Run(t, enginetest.Subject{Open: Runsc.Open, OwnKernel: true})
}
