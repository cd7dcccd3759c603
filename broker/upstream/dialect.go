package upstream

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
)

// dialect is how a server is spoken to. Finding it out can take a wait or a second start, so it is cached.
type dialect struct {
	Protocol  string `json:"protocol"`
	Transport string `json:"transport,omitempty"`
}

const (
	transportHTTP = "http"
	transportSSE  = "sse"
	// lastStateful is the last protocol revision that begins with initialize.
	lastStateful   = "2025-11-25"
	dialectVersion = 1
)

type dialectFile string

type storedDialect struct {
	Version int `json:"version"`
	dialect
}

func dialectCache(dir string, server *config.Server) dialectFile {
	return dialectFile(filepath.Join(dir, "protocols", fmt.Sprintf("%x.json", sha256.Sum256([]byte(server.Fingerprint)))))
}

func (f dialectFile) load() (dialect, error) {
	var stored storedDialect
	text, _ := os.ReadFile(string(f))
	err := json.Unmarshal(text, &stored)
	if stored.Version > dialectVersion {
		return dialect{}, api.Failf(api.KindUsage, "%s was written by a newer mcpx", f).WithHint("upgrade mcpx, or remove that file")
	}
	if err != nil {
		stored = storedDialect{} // missing or damaged: find out again
	}
	return stored.dialect, nil
}

// store may fail: a cache that cannot be written costs only time.
func (f dialectFile) store(d dialect) {
	text, _ := json.Marshal(storedDialect{dialectVersion, d})
	_ = os.MkdirAll(filepath.Dir(string(f)), 0o700)
	_ = atomicwriter.WriteFile(string(f), text, 0o600)
}

func (f dialectFile) forget() { _ = os.Remove(string(f)) }
