package broker

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/catalog"
	"mcpx.dev/mcpx/broker/config/locate"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/credentials/keyring"
	"mcpx.dev/mcpx/isolate/confine"
	"mcpx.dev/mcpx/policy"
)

// systemRun holds the system broker's socket, through which a server could act as its user.
const systemRun = "/run/mcpx"

// brokersPaths are what no confined server may read or change, whoever's it is.
func brokersPaths(place home.Home, guest string) confine.Paths {
	programs := filepath.Dir(guest)
	keyrings, abstract := keyring.Routes()
	return confine.Paths{
		Hidden:          append(keyrings, place.State+"/", place.Run+"/", place.Socket, systemRun, catalog.Dir(place.Cache)+"/"),
		ReadOnly:        []string{place.Cache + "/", policy.AdminDir, guest, filepath.Join(programs, "mcpxd"), filepath.Join(programs, "mcpx")},
		AbstractSockets: abstract,
	}
}

// protect puts the files that a request's config and policy came from out of servers' reach.
func (u *upstreams) protect(s *call.Snapshot) error {
	paths := confine.Paths{Hidden: s.Config.Hidden, ReadOnly: slices.Clone(s.Config.ReadOnly)}
	for _, source := range slices.Concat(s.Policy.Sources, s.Policy.Locks) {
		if source.Level != policy.PerRun {
			paths.ReadOnly = append(paths.ReadOnly, source.Name)
		} else if path, ok := callersFile(s.Origin.Dir, source.Name); ok && s.Origin.Token == nil {
			paths.ReadOnly = append(paths.ReadOnly, path)
		}
	}
	u.supervisor.Protect(paths)
	return nil
}

// callersFile finds the file that a run's policy came from, if it came from one.
// Only a personal broker knows its caller's directory.
func callersFile(dir, name string) (string, bool) {
	if dir == "" {
		return "", false
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	info, err := os.Stat(name)
	return name, err == nil && info.Mode().IsRegular()
}

// reservation keeps a confined server from making the user's config files, which need no trust.
// Only a name that exists can be protected, so while servers run, the directory of the first
// is made, and a missing second is a link to nothing in it. The user can still write through that.
type reservation struct {
	mu    sync.Mutex
	links []string
}

const reservedTarget = ".config/mcpx/home.json"

func (r *reservation) reserve(userHome string) confine.Paths {
	files := locate.UserFiles(userHome)
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = os.Symlink(reservedTarget, files[1]) // where the broker cannot write, a server cannot either
	if !slices.Contains(r.links, files[1]) {
		r.links = append(r.links, files[1])
	}
	return confine.Paths{ReadOnly: []string{filepath.Dir(files[0]) + "/"}}
}

// release removes the links that the user has not written through.
func (r *reservation) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, link := range r.links {
		target, _ := os.Readlink(link)
		if _, err := os.Stat(link); target == reservedTarget && os.IsNotExist(err) {
			_ = os.Remove(link)
		}
	}
}
