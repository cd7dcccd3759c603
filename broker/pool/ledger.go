package pool

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// ledger is a directory with an empty file for each holder and server that have met. The pool's
// memory of lost instances ends with the broker, and this does not. It only feeds notices,
// so its failures are passed over. The empty ledger keeps nothing.
type ledger string

func newLedger(dir string) ledger {
	if dir == "" {
		return ""
	}
	return ledger(filepath.Join(dir, "v1"))
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

func (l ledger) dirOf(principal string, h holder) string {
	return filepath.Join(string(l), digest(principal, h.scope, h.name))
}

// note records that a holder has an instance, and reports whether it had one before.
func (l ledger) note(f family, h holder) (before bool) {
	if l == "" || isShared(h.scope) || h.scope == scopeCall {
		return false
	}
	dir := l.dirOf(f.principal, h)
	_ = os.MkdirAll(dir, 0o700)
	_ = os.Chtimes(dir, time.Time{}, time.Now())
	file, err := os.OpenFile(filepath.Join(dir, digest(f.file, f.key)), os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		file.Close()
	}
	return os.IsExist(err)
}

func (l ledger) forget(principal string, h holder) {
	if l != "" {
		_ = os.RemoveAll(l.dirOf(principal, h))
	}
}

// Sweep forgets the holders that have been given no instance for the given time.
func (p *Pool) Sweep(lifetime time.Duration) {
	entries, _ := os.ReadDir(string(p.ledger))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > lifetime {
			_ = os.RemoveAll(filepath.Join(string(p.ledger), entry.Name()))
		}
	}
}
