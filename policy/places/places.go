// Package places says where the policy files of a user and a project may be. It is apart from
// policy so that the command line, which sends them to a shared broker, need not link CEL.
package places

import (
	"path/filepath"
	"slices"
)

// LockFile is what a lock file is called.
const LockFile = "mcpx.lock"

// Policies gives a directory's policy under either spelling, since one that is passed over protects nothing.
func Policies(dir string) []string {
	return []string{filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "policy.yml")}
}

// User is the directory of a user's policy.
func User(home string) string { return filepath.Join(home, ".config", "mcpx") }

// Project is one directory's policy directory and lock file.
type Project struct{ PolicyDir, Lock string }

// Projects gives every directory from the root down to dir, so that a file in a subdirectory cannot hide its parent's.
// Like the search for configs, it goes by where dir really is.
func Projects(dir string) (projects []Project) {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	for dir = filepath.Clean(dir); ; dir = filepath.Dir(dir) {
		projects = slices.Insert(projects, 0, Project{filepath.Join(dir, ".mcpx"), filepath.Join(dir, LockFile)})
		if dir == filepath.Dir(dir) {
			return projects
		}
	}
}
