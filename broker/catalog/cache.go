// Package catalog knows what each server offers without asking it again. It resolves the names
// that scripts write, and answers discovery: listing, search, types and the typed client.
package catalog

import (
	"context"
	"slices"
	"sync"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
)

// maxCachedBytes bounds the definitions held in memory. Those used longest ago go first.
const maxCachedBytes = 64 << 20

// Lister asks a server what it offers. It must give up by itself: ctx is never cancelled.
type Lister func(ctx context.Context, server *config.Server) (*api.Listing, error)

// Cache holds one listing for each principal and server fingerprint, in memory and on disk.
type Cache struct {
	disk     disk
	maxBytes int
	// observing is held while a result's shape is being learned.
	observing sync.Mutex

	mu      sync.Mutex
	entries map[cacheKey]*entry
	clock   int64
}

type cacheKey struct{ principal, fingerprint string }

// entry is one attempt to list a server. offer and err are set when done is closed.
type entry struct {
	started time.Time
	done    chan struct{}
	offer   *offer
	err     error

	// Guarded by Cache.mu.
	finished bool
	outdated bool // the server changed while it was being listed
	retryAt  time.Time
	used     int64
	bytes    int
}

// NewCache keeps its files under dir, and sweeps away those that have long been unused.
func NewCache(dir string) *Cache {
	c := &Cache{disk: newDisk(dir), maxBytes: maxCachedBytes, entries: map[cacheKey]*entry{}}
	c.disk.sweep(time.Now())
	return c
}

// Invalidate forgets a listing, so that its next use asks the server. An empty principal is everyone.
func (c *Cache) Invalidate(principal string, server *config.Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disk.remove(cacheKey{principal, server.Fingerprint}, listingFile)
	for key, e := range c.entries {
		if key.fingerprint != server.Fingerprint || principal != "" && key.principal != principal {
			continue
		}
		if e.outdated = true; e.finished {
			c.forget(key)
		}
	}
}

// has reports whether a listing can be had without waiting for its server.
func (c *Cache) has(principal string, server *config.Server) bool {
	key := cacheKey{principal, server.Fingerprint}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		return e.finished && e.err == nil
	}
	return c.disk.touch(key, listingFile)
}

func (c *Cache) forget(key cacheKey) {
	delete(c.entries, key)
	c.disk.remove(key, listingFile)
}

// entry finds a server's entry, or starts to fill one. A recent failure stands, unless insist is set.
func (c *Cache) entry(ctx context.Context, principal string, server *config.Server, list Lister, insist bool) *entry {
	key := cacheKey{principal, server.Fingerprint}
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil || e.finished && e.err != nil && (insist || time.Now().After(e.retryAt)) {
		e = &entry{started: time.Now(), done: make(chan struct{})}
		c.entries[key] = e
		// The listing goes on when this caller leaves, so that the next one finds it.
		detached := context.WithoutCancel(ctx)
		go c.fill(key, e, func() (*api.Listing, error) { return list(detached, server) })
	}
	c.clock++
	e.used = c.clock
	return e
}

func (c *Cache) fill(key cacheKey, e *entry, list func() (*api.Listing, error)) {
	defer close(e.done)
	var listing *api.Listing
	var listed time.Time
	ask := func() {
		if listing, e.err = list(); e.err == nil {
			listed = time.Now()
			c.disk.write(key, listingFile, listing)
		}
	}
	if !c.disk.read(key, listingFile, &listing) || listing == nil {
		ask()
	}
	// Many servers announce a change just after they start.
	if e.err == nil && c.takeOutdated(e) {
		ask()
	}
	if e.err == nil {
		e.offer = newOffer(c, key, listing, listed)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	e.finished, e.bytes = true, sizeOf(listing)
	// A broken server may take up a tenth of discovery's time.
	e.retryAt = time.Now().Add(min(10*time.Since(e.started), 5*time.Minute))
	if e.outdated {
		c.forget(key)
	}
	c.evict(e)
}

func (c *Cache) takeOutdated(e *entry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := e.outdated
	e.outdated = false
	return was
}

// evict drops entries other than keep from memory until the rest fit.
func (c *Cache) evict(keep *entry) {
	for {
		var oldest *entry
		var oldestKey cacheKey
		total := 0
		for key, e := range c.entries {
			total += e.bytes
			if e.finished && e != keep && (oldest == nil || e.used < oldest.used) {
				oldest, oldestKey = e, key
			}
		}
		if total <= c.maxBytes || oldest == nil {
			return
		}
		delete(c.entries, oldestKey)
	}
}

func sizeOf(listing *api.Listing) int {
	const perEntry, perItem = 16 << 10, 256
	if listing == nil {
		return perEntry
	}
	size := perEntry + len(listing.Instructions)
	for _, tool := range listing.Tools {
		size += perItem + len(tool.Name) + len(tool.Title) + len(tool.Description) + len(tool.InputSchema) + len(tool.OutputSchema) + len(tool.Annotations)
	}
	for _, item := range slices.Concat(listing.Resources, listing.Templates, listing.Prompts) {
		size += perItem + len(item)
	}
	return size
}

// recent remembers the values that were last made, by key.
type recent[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (r *recent[K, V]) get(key K, build func() V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, ok := r.values[key]
	if !ok {
		if r.values == nil || len(r.values) == 8 {
			r.values = map[K]V{}
		}
		value = build()
		r.values[key] = value
	}
	return value
}
