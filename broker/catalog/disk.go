package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/moby/sys/atomicwriter"
)

// Kinds of file.
const (
	listingFile = "listing"
	shapesFile  = "shapes"
	versionFile = "version"
)

const unusedFileLife = 30 * 24 * time.Hour

// disk is a directory of files that can all be made again, so one that cannot be read or written
// is only a miss. The format's version is in its name: no release touches another's files.
type disk struct{ dir string }

// Dir is where every principal's listings are kept, under a cache directory.
func Dir(cacheDir string) string { return filepath.Join(cacheDir, "catalog-v1") }

func newDisk(cacheDir string) disk { return disk{Dir(cacheDir)} }

func (d disk) path(key cacheKey, kind string) string {
	return filepath.Join(d.dir, digest([]byte(key.principal+"\x00"+key.fingerprint), 16)+"."+kind+".json")
}

// asWritten keeps a server's JSON byte for byte.
func asWritten() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
}

func (d disk) read(key cacheKey, kind string, value any) bool {
	data, err := os.ReadFile(d.path(key, kind))
	return err == nil && json.Unmarshal(data, value, asWritten()) == nil && d.touch(key, kind)
}

// touch marks a file as used, and reports whether it exists.
func (d disk) touch(key cacheKey, kind string) bool {
	return os.Chtimes(d.path(key, kind), time.Time{}, time.Now()) == nil
}

func (d disk) write(key cacheKey, kind string, value any) {
	if data, err := json.Marshal(value, asWritten()); err == nil && os.MkdirAll(d.dir, 0o700) == nil {
		_ = atomicwriter.WriteFile(d.path(key, kind), data, 0o600)
	}
}

func (d disk) remove(key cacheKey, kind string) { _ = os.Remove(d.path(key, kind)) }

func (d disk) sweep(now time.Time) {
	files, _ := os.ReadDir(d.dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && now.Sub(info.ModTime()) > unusedFileLife {
			_ = os.Remove(filepath.Join(d.dir, file.Name()))
		}
	}
}

// digest is the first n bytes of a hash of data, in hex.
func digest(data []byte, n int) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:n])
}
