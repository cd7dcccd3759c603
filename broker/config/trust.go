package config

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/credentials/statefile"
)

// Trust records the content that a project's config may have. It goes by path too, because the same
// words name other programs in another directory.
type Trust struct {
	file statefile.File[map[string]string]
}

// OpenTrust returns the record in a state directory.
func OpenTrust(stateDir string) Trust {
	return Trust{statefile.File[map[string]string]{Path: filepath.Join(stateDir, "trust.json"), Version: 1}}
}

// Digest names a file's content.
func Digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// Check returns nil if content is what was trusted at path.
func (t Trust) Check(path string, content []byte) error {
	trusted, err := t.file.Read()
	if err != nil || trusted[path] == Digest(content) {
		return err
	}
	failure := api.Failf(api.KindUsage, "%s is not trusted yet, and it decides what runs on this host", path)
	if trusted[path] != "" {
		failure = api.Failf(api.KindUsage, "%s has changed since it was trusted", path)
	}
	failure.File = path
	return failure.WithHint("review it, then run: mcpx trust")
}

// Record trusts the content with that Digest at path, in place of any other.
func (t Trust) Record(path, digest string) error {
	return t.file.Update(func(trusted *map[string]string) error {
		if *trusted == nil {
			*trusted = map[string]string{}
		}
		(*trusted)[path] = digest
		return nil
	})
}

// Revoke stops trusting path.
func (t Trust) Revoke(path string) error {
	return t.file.Update(func(trusted *map[string]string) error {
		delete(*trusted, path)
		return nil
	})
}
