// Package home says where a broker keeps its files, so that clients and broker agree.
package home

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Home is one broker's place on disk.
type Home struct {
	State  string // secrets, trust, audit log, artifacts: what must not be lost or seen
	Cache  string // listings and images: what can be made again
	Run    string // sockets and locks: State, unless that is too long a path for a socket
	Socket string
}

// The shortest sun_path among the platforms is 104 bytes, and a socket's path under Run takes up to 24.
const maxRunPath = 80

// Personal finds the calling user's broker from the environment.
func Personal() (Home, error) {
	state, err := dir("MCPX_STATE_DIR", "XDG_STATE_HOME", ".local/state")
	if err != nil {
		return Home{}, err
	}
	cache, err := dir("MCPX_CACHE_DIR", "XDG_CACHE_HOME", ".cache")
	if err != nil {
		return Home{}, err
	}
	run := state
	if len(run) > maxRunPath {
		sum := sha256.Sum256([]byte(state))
		run = fmt.Sprintf("/tmp/mcpx-%d-%x", os.Geteuid(), sum[:8])
	}
	socket, err := filepath.Abs(cmp.Or(os.Getenv("MCPX_SOCKET"), filepath.Join(run, "mcpx.sock")))
	return Home{State: state, Cache: cache, Run: run, Socket: socket}, err
}

// Images is the directory of the image store.
func (h Home) Images() string { return filepath.Join(h.Cache, "images") }

// SystemSocket is where the system broker listens.
const SystemSocket = "/run/mcpx/mcpx.sock"

// ListenVariable lists the descriptors of listening sockets that a broker is started with.
const ListenVariable = "MCPX_LISTEN_FDS"

// System is the system broker's place.
func System() (Home, error) {
	state, stateErr := filepath.Abs(cmp.Or(os.Getenv("MCPX_STATE_DIR"), "/var/lib/mcpx"))
	cache, cacheErr := filepath.Abs(cmp.Or(os.Getenv("MCPX_CACHE_DIR"), "/var/cache/mcpx"))
	socket, socketErr := filepath.Abs(cmp.Or(os.Getenv("MCPX_SOCKET"), SystemSocket))
	return Home{State: state, Cache: cache, Run: state, Socket: socket}, cmp.Or(stateErr, cacheErr, socketErr)
}

// Make creates the directories that hold secrets and sockets, and refuses any that another user made.
func (h Home) Make() error {
	for _, dir := range []string{h.State, h.Run} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fmt.Errorf("%w; set MCPX_STATE_DIR to a directory that you can write", err)
		}
		info, err := os.Lstat(dir)
		if err != nil {
			return err
		}
		if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() {
			return fmt.Errorf("%s belongs to user %d; set MCPX_STATE_DIR to a directory of your own", dir, owner)
		}
	}
	return nil
}

func dir(own, xdg, underHome string) (string, error) {
	if path := os.Getenv(own); path != "" {
		return filepath.Abs(path)
	}
	if base := os.Getenv(xdg); filepath.IsAbs(base) {
		return filepath.Join(base, "mcpx"), nil
	}
	userHome, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set HOME or %s", err, own)
	}
	return filepath.Join(userHome, underHome, "mcpx"), nil
}

// Program finds another of mcpx's programs beside the running one.
func Program(name string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find this program's own path: %w", err)
	}
	path := filepath.Join(filepath.Dir(self), name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is not beside %s; install mcpx, mcpxd and mcpx-guest in one directory", name, self)
	}
	return path, nil
}
