package catalog

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
	"mcpx.dev/mcpx/broker/config"
)

// offer is a listing, and all that is known about it whatever a config calls the server.
type offer struct {
	cache   *Cache
	key     cacheKey
	listing *api.Listing
	listed  time.Time // zero if it came from disk
	defs    []*definition
	// learned counts the changes to observed shapes.
	learned atomic.Int64
	indexes recent[naming, *index]
}

func newOffer(cache *Cache, key cacheKey, listing *api.Listing, listed time.Time) *offer {
	o := &offer{cache: cache, key: key, listing: listing, listed: listed}
	var shapes map[string]*schema.Type
	if !cache.disk.read(key, shapesFile, &shapes) {
		shapes = nil
	}
	seen := make(map[string]bool, len(listing.Tools))
	for i := range listing.Tools {
		if tool := &listing.Tools[i]; !seen[tool.Name] {
			seen[tool.Name] = true
			def := &definition{Tool: tool, offer: o}
			def.shape.Store(shapes[tool.Name])
			o.defs = append(o.defs, def)
		}
	}
	return o
}

// naming is what a config adds to a listing.
type naming struct {
	key, namespace, tools, excluded string
	allTools                        bool
}

func (o *offer) index(server *config.Server) *index {
	key := naming{server.Key, server.Namespace, strings.Join(server.Tools, "\x00"), strings.Join(server.ExcludeTools, "\x00"), server.Tools == nil}
	return o.indexes.get(key, func() *index { return newIndex(o, server) })
}

// index is the tools that a config takes from a server, under the names that scripts use.
type index struct {
	*offer
	namespace string
	tools     []*Tool
	// byName has each exact name, and each identifier that is no tool's exact name. Only a name
	// with one tool resolves. Tools that the config hides are here too, so that the name of a hidden
	// tool never falls to another that is spelt much like it.
	byName map[string][]*Tool
	shown  recent[string, *shown]
}

func newIndex(o *offer, server *config.Server) *index {
	x := &index{offer: o, namespace: server.Namespace, byName: make(map[string][]*Tool, len(o.defs))}
	all := make([]Tool, len(o.defs))
	for i, def := range o.defs {
		all[i] = Tool{definition: def, namespace: server.Namespace, member: def.Name, hidden: !server.Offers(def.Name)}
		x.byName[def.Name] = []*Tool{&all[i]}
	}
	for i := range all {
		id := api.Identifier(all[i].Name)
		if others := x.byName[id]; len(others) == 0 || others[0].Name != id {
			x.byName[id] = append(others, &all[i])
		}
	}
	for i := range all {
		tool := &all[i]
		if id := api.Identifier(tool.Name); x.find(id) == tool {
			tool.member = id
		}
		if !tool.hidden {
			x.tools = append(x.tools, tool)
		}
	}
	return x
}

func (x *index) find(name string) *Tool {
	if tools := x.byName[name]; len(tools) == 1 && !tools[0].hidden {
		return tools[0]
	}
	return nil
}

// shown is the part of an index that policy lets discovery show.
type shown struct {
	*index
	tools  []*Tool
	words  func() *wordIndex
	hashes func() fingerprints
	texts  recent[textKey, string]
}

func newShown(x *index, visible func(tool *api.Tool) bool) *shown {
	s := &shown{index: x, tools: slices.DeleteFunc(slices.Clone(x.tools), func(t *Tool) bool { return !visible(t.Tool) })}
	s.words = sync.OnceValue(func() *wordIndex { return indexTools(s.tools) })
	s.hashes = sync.OnceValue(func() fingerprints { return fingerprint(s.tools) })
	return s
}
