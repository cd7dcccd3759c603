package catalog

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
)

// DefaultBudget is the size of an overview, in tokens, when none is asked for.
const DefaultBudget = 2000

// bytesPerToken is about right for signatures, which are denser than prose.
const bytesPerToken = 3.5

// Overview names every namespace, and shares the rest of budget, in tokens, evenly among their
// signatures. Tools that match the words of bias go first.
func (v *View) Overview(ctx context.Context, budget int, bias string) string {

	sections, unlisted := listed(v.sections(ctx))
	header := fmt.Sprintf("// catalog %s\n", v.saveVersion(sections)) + api.UnlistedText(unlisted)
	left := int(float64(min(cmp.Or(budget, DefaultBudget), 1<<28))*bytesPerToken) - len(header)

	shares := make([]*share, len(sections))
	for i, s := range sections {
		shares[i] = &share{row: s.row(), waiting: s.tools}
		left -= len(shares[i].heading()) + len(more(len(s.tools)))
	}
	if bias != "" {
		score(bias, wordIndexes(sections), func(i int, scores []float32) { shares[i].favour(scores) })
	}
	for turns := newTurns(shares); turns.Len() > 0; {
		next := (*turns)[0]
		if line := next.waiting[0].match().Line(); len(line) <= left {
			left -= len(line)
			if next.take(line); len(next.waiting) > 0 {
				heap.Fix(turns, 0)
				continue
			}
			left += len(more(next.row.Tools))
		}
		heap.Pop(turns)
	}

	var out strings.Builder
	out.WriteString(header)
	for _, s := range shares {
		out.WriteString(s.heading() + s.lines.String() + more(len(s.waiting)))
	}
	return out.String()
}

// share is one namespace's part of an overview.
type share struct {
	row      api.Namespace
	waiting  []*Tool
	favoured []float32 // the scores of the first of those
	lines    strings.Builder
}

func (s *share) heading() string { return "\n// " + s.row.Line() }

func more(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("// and %d more\n", n)
}

// favour moves the best matches to the front.
func (s *share) favour(scores []float32) {
	best := top[*Tool]{limit: maxMatches}
	for i, score := range scores {
		if score > 0 {
			best.add(s.waiting[i], score)
		}
	}
	others := slices.DeleteFunc(slices.Clone(s.waiting), func(t *Tool) bool { return slices.Contains(best.items, t) })
	s.waiting, s.favoured = append(best.items, others...), best.scores
}

func (s *share) take(line string) {
	s.lines.WriteString(line)
	s.waiting, s.favoured = s.waiting[1:], s.favoured[min(1, len(s.favoured)):]
}

func (s *share) urgency() float32 {
	if len(s.favoured) == 0 {
		return 0
	}
	return s.favoured[0]
}

// turns is a heap whose first share has the best match waiting, or else has had the least room.
type turns []*share

func newTurns(shares []*share) *turns {
	t := turns(slices.DeleteFunc(slices.Clone(shares), func(s *share) bool { return len(s.waiting) == 0 }))
	heap.Init(&t)
	return &t
}

func (t turns) Len() int      { return len(t) }
func (t turns) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t turns) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(t[j].urgency(), t[i].urgency()), t[i].lines.Len()-t[j].lines.Len()) < 0
}
func (t *turns) Push(s any) { *t = append(*t, s.(*share)) }
func (t *turns) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
