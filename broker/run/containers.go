package run

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/cgroup"
	"mcpx.dev/mcpx/isolate/warm"
)

// Containers opens each backend when a run first names it.
type Containers struct {
	Backends map[string]isolate.Open
	Default  string
	Guest    string // path of mcpx-guest
	Dir      string // each backend gets a directory in it
	Spares   int    // how many unused containers a backend may keep
	Cgroups  *cgroup.Tree

	mu     sync.Mutex
	opened map[string]*opening
}

type opening struct {
	done chan struct{}
	pool *warm.Pool
	err  error
}

// choose gives the backend for what a request and its config name.
func (c *Containers) choose(asked, configured string) (string, error) {
	if asked == "default" {
		asked = ""
	}
	name := cmp.Or(asked, configured, c.Default)
	if c.Backends[name] == nil {
		return "", api.Failf(api.KindUsage, "there is no backend %q, and a script never runs without one", name).
			WithHint("the backends are %s", strings.Join(slices.Sorted(maps.Keys(c.Backends)), ", "))
	}
	return name, nil
}

// Backend gives a backend's pool. One that fails to open is tried again next time.
func (c *Containers) Backend(ctx context.Context, name string) (*warm.Pool, error) {
	c.mu.Lock()
	o := c.opened[name]
	if o == nil {
		if o = (&opening{done: make(chan struct{})}); c.opened == nil {
			c.opened = map[string]*opening{}
		}
		c.opened[name] = o
		go c.open(context.WithoutCancel(ctx), name, o)
	}
	c.mu.Unlock()
	select {
	case <-o.done:
		return o.pool, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Containers) open(ctx context.Context, name string, o *opening) {
	defer close(o.done)
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	backend, err := c.Backends[name](ctx, isolate.Host{Guest: c.Guest, Cgroups: c.Cgroups, Dir: filepath.Join(c.Dir, name)})
	c.mu.Lock()
	defer c.mu.Unlock()
	if o.err = err; err != nil {
		delete(c.opened, name)
	} else {
		o.pool = warm.New(backend, c.Spares)
	}
}

func (c *Containers) pools() (pools []*warm.Pool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range c.opened {
		if o.pool != nil {
			pools = append(pools, o.pool)
		}
	}
	return pools
}

// Warm counts the containers that are waiting for a script.
func (c *Containers) Warm() (n int) {
	for _, pool := range c.pools() {
		n += pool.Ready()
	}
	return n
}

// Close destroys the unused containers.
func (c *Containers) Close() {
	for _, pool := range c.pools() {
		_ = pool.Close() // what is left is swept at the next start
	}
}
