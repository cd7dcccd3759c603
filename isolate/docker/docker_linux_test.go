//go:build peers

package docker

import (
	"os"
	"testing"

	"mcpx.dev/mcpx/isolate/enginetest"
)

func TestPeerDocker(t *testing.T) {
	enginetest.Run(t, enginetest.Subject{
		Open:  Open,
		Start: func(t *testing.T) { t.Setenv("DOCKER_HOST", enginetest.Docker(t)) },
		Names: func(t *testing.T) []string {
			return enginetest.Words(t, "docker", "--host", os.Getenv("DOCKER_HOST"), "ps", "--all", "--format={{.Names}}")
		},
	})
}
