package catalog

import (
	"context"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
	"mcpx.dev/mcpx/broker/config"
)

const suggestions = 3

func quote(name string) string { return schema.Quote(schema.OneLine(name, 100)) }

// asUsage is for a wrong name in a request for discovery, where no call has failed.
func asUsage(failure *api.Failure) *api.Failure {
	failure.Kind = api.KindUsage
	return failure
}

func (v *View) noSuchServer(name string) *api.Failure {
	failure := api.Failf(api.KindTool, "there is no namespace %s", quote(name))
	if len(v.Config.Servers) == 0 {
		return failure.WithHint("no server is configured; add one with `mcpx init` or `mcpx servers add`")
	}
	const shownAtMost = 12
	var names []string
	for _, server := range nearest(name, v.Config.Servers, func(s *config.Server) string { return s.Namespace }, shownAtMost) {
		names = append(names, server.Namespace)
	}
	if len(v.Config.Servers) > shownAtMost {
		names = append(names, "…")
	}
	return failure.WithHint("namespaces, nearest first: %s", strings.Join(names, ", "))
}

// suggest names the tools that words may mean, among the servers that are already listed.
func (v *View) suggest(ctx context.Context, words string) string {
	cached := *v
	cached.Config = &config.Config{Servers: slices.DeleteFunc(slices.Clone(v.Config.Servers), func(s *config.Server) bool {
		return !v.Cache.has(v.Principal, s)
	})}
	found := cached.Search(ctx, words, suggestions, nil).Items
	if len(found) == 0 {
		return "search finds a tool by what it does"
	}
	return hint("nearest tools:", found)
}

func (s *shown) noSuchTool(name string) *api.Failure {
	if alike := slices.DeleteFunc(slices.Clone(s.byName[name]), func(t *Tool) bool { return !slices.Contains(s.tools, t) }); len(alike) > 0 {
		return api.Failf(api.KindTool, "%s could mean more than one tool of %s", quote(name), s.namespace).
			WithHint("%s", hint("use the exact name:", matches(alike[:min(len(alike), suggestions)])))
	}
	failure := api.Failf(api.KindTool, "%s has no tool %s", s.namespace, quote(name))
	if len(s.tools) == 0 {
		return failure.WithHint("it has no tools that you may call")
	}
	return failure.WithHint("%s", hint("nearest tools:", matches(nearest(name, s.tools, func(t *Tool) string { return t.Name }, suggestions))))
}

func hint(heading string, found []api.Match) string {
	for _, match := range found {
		heading += "\n  " + match.Signature
	}
	return heading
}

// nearest gives the n items whose names are most like name. Likeness is the share of letter pairs
// that two names have in common, which forgives typos, another case and another order of words.
func nearest[T any](name string, items []T, nameOf func(T) string, n int) []T {
	wanted := letterPairs(nil, name)
	best := top[T]{limit: n}
	var pairs []uint16
	for _, item := range items {
		pairs = letterPairs(pairs[:0], nameOf(item))
		shared := 0
		for _, pair := range pairs {
			if _, found := slices.BinarySearch(wanted, pair); found {
				shared++
			}
		}
		best.add(item, float32(shared)/float32(1+len(wanted)+len(pairs)))
	}
	return best.items
}

// letterPairs appends the distinct pairs of adjacent bytes in the words of name, sorted.
func letterPairs(pairs []uint16, name string) []uint16 {
	for word := range words(name[:min(len(name), 200)]) {
		previous := byte(' ')
		for _, char := range []byte(word + " ") {
			pairs = append(pairs, uint16(previous)<<8|uint16(char))
			previous = char
		}
	}
	slices.Sort(pairs)
	return slices.Compact(pairs)
}

// top keeps the items with the highest scores, best first. Of two equals, the earlier stays ahead.
type top[T any] struct {
	limit  int
	items  []T
	scores []float32
}

func (t *top[T]) add(item T, score float32) {
	at := len(t.scores)
	for at > 0 && t.scores[at-1] < score {
		at--
	}
	if at < t.limit {
		keep := min(len(t.items), t.limit-1)
		t.items, t.scores = slices.Insert(t.items[:keep], at, item), slices.Insert(t.scores[:keep], at, score)
	}
}
