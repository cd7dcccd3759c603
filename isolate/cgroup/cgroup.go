// Package cgroup gives each run and each server instance a cgroup, where cgroup v2 is delegated to the broker.
//
// A nil *Tree makes nil *Groups, whose methods do nothing, so callers need not ask whether there is one.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Kind is a branch of the Tree. Under load, the broker and each Kind get equal shares of the CPU.
type Kind string

// The kinds of Group.
const (
	Runs    Kind = "mcpx-runs"
	Servers Kind = "mcpx-servers"
)

// Tree is the cgroup that is delegated to this broker.
type Tree struct {
	Dir         string
	Controllers []string // memory, pids, and cpu if that is delegated too

	claim *os.File // locked for as long as this program runs
	made  atomic.Uint64
}

// Group is the cgroup of one process and its descendants.
type Group struct{ dir *os.File }

// New makes a Group that may hold so many processes and threads. The caller must Remove it.
func (t *Tree) New(kind Kind, tasks int) (*Group, error) {
	if t == nil {
		return nil, nil
	}
	path := filepath.Join(t.Dir, string(kind), strconv.FormatUint(t.made.Add(1), 10))
	if err := os.Mkdir(path, 0o755); err != nil {
		return nil, err
	}
	if err := write(path, "pids.max", tasks); err != nil {
		return nil, errors.Join(err, remove(path))
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, errors.Join(err, remove(path))
	}
	return &Group{dir}, nil
}

// LimitMemory has the kernel kill the whole Group rather than let it pass a size.
func (g *Group) LimitMemory(size int64) error {
	if g == nil {
		return nil
	}
	dir := g.dir.Name()
	swap := write(dir, "memory.swap.max", 0)
	if errors.Is(swap, fs.ErrNotExist) { // a kernel without swap
		swap = nil
	}
	return errors.Join(swap, write(dir, "memory.oom.group", 1), write(dir, "memory.max", size))
}

// Yield lets the Group's siblings go first.
func (g *Group) Yield() {
	if g != nil {
		_ = write(g.dir.Name(), "cpu.weight", 1) // without the cpu controller, a process's niceness counts instead
	}
}

// OutOfMemory reports whether the kernel killed the Group for its own limit, rather than for the host's.
func (g *Group) OutOfMemory() bool {
	if g == nil {
		return false
	}
	events, _ := os.ReadFile(filepath.Join(g.dir.Name(), "memory.events"))
	lines := strings.Split(string(events), "\n")
	return len(events) > 0 && !slices.Contains(lines, "oom 0") && !slices.Contains(lines, "oom_kill 0")
}

// Remove kills whatever is left in the Group, and removes it.
func (g *Group) Remove() {
	if g == nil {
		return
	}
	if err := errors.Join(g.dir.Close(), remove(g.dir.Name())); err != nil {
		slog.Warn("a cgroup is left for the next broker to remove", "error", err)
	}
}

// remove takes away a cgroup, the cgroups below it and their processes.
func remove(dir string) error {
	const patience = 2 * time.Second
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		switch err := syscall.Rmdir(dir); {
		case err == nil || errors.Is(err, fs.ErrNotExist):
			return nil
		case !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline):
			return &fs.PathError{Op: "remove", Path: dir, Err: err}
		}
		if err := write(dir, "cgroup.kill", 1); err != nil {
			return err
		}
		if err := empty(dir); err != nil {
			return err
		}
	}
}

// empty removes the cgroups below one.
func empty(dir string) (err error) {
	for _, child := range children(dir) {
		err = errors.Join(err, remove(filepath.Join(dir, child)))
	}
	return err
}

func children(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // one that is gone has none
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func write(dir, name string, value any) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprint(file, value)
	return err
}
