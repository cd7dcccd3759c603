package compile

import (
	"container/list"
	"crypto/sha256"
	"sync"

	"mcpx.dev/mcpx/limits"
)

const (
	cacheBytes    = 2 * limits.MiB
	entryOverhead = 512
)

// The principal is part of the key, so that speed tells nobody what another has run.
type cacheKey struct {
	principal string
	request   [sha256.Size]byte
}

func keyFor(principal string, request []byte) cacheKey {
	return cacheKey{principal, sha256.Sum256(request)}
}

// cache keeps the programs that were used last.
type cache struct {
	mu      sync.Mutex
	entries map[cacheKey]*list.Element
	recent  list.List // of cacheEntry, newest first
	bytes   int
}

type cacheEntry struct {
	key     cacheKey
	program *Program
}

func (c *cache) get(key cacheKey) *Program {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key]
	if element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	return element.Value.(cacheEntry).program
}

func (c *cache) put(key cacheKey, program *Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] != nil || program.size > cacheBytes/4 {
		return
	}
	if c.entries == nil {
		c.entries = map[cacheKey]*list.Element{}
	}
	c.entries[key] = c.recent.PushFront(cacheEntry{key, program})
	for c.bytes += program.size + entryOverhead; c.bytes > cacheBytes; {
		oldest := c.recent.Remove(c.recent.Back()).(cacheEntry)
		delete(c.entries, oldest.key)
		c.bytes -= oldest.program.size + entryOverhead
	}
}
