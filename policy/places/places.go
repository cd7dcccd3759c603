// Package places says where the policy files of a user and a project may be. It is apart from
// policy so that the command line, which sends them to a shared broker, need not link CEL.
package places

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// LockFile is what a lock file is called.
const LockFile = "mcpx.lock"

// Policies gives a directory's policy under either spelling, since one that is passed over protects nothing.
func Policies(dir string) []string {
	return []string{filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "policy.yml")}
}

// User is the directory of a user's policy.
func User(home string) string { return filepath.Join(home, ".config", "mcpx") }

// IsLock tells a lock file from a policy.
func IsLock(path string) bool { return filepath.Base(path) == LockFile }

// Projects gives the policies and locks that may be in each directory from the root down to dir, so that a
// file in a subdirectory cannot hide its parent's. Like the search for configs, it goes by where dir really is.
func Projects(dir string) (paths []string) {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	for dir = filepath.Clean(dir); ; dir = filepath.Dir(dir) {
		if lock := filepath.Join(dir, LockFile); governs(lock) {
			paths = slices.Insert(paths, 0, lock)
		}
		if policies := filepath.Join(dir, ".mcpx"); governs(policies) {
			paths = slices.Insert(paths, 0, Policies(policies)...)
		}
		if dir == filepath.Dir(dir) {
			return paths
		}
	}
}

// governs is false for what is absent, and for what a stranger has left in a directory such as /tmp:
// as an approver, they would see every call. Any other fault is for the reader to report.
func governs(path string) bool {
	entry, err := os.Lstat(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	if owner := entry.Sys().(*syscall.Stat_t).Uid; owner == 0 || int(owner) == os.Geteuid() {
		return true
	}
	const everyones = fs.ModeSticky | 0o002
	dir, err := os.Stat(filepath.Dir(path))
	return err != nil || dir.Mode()&everyones != everyones
}
