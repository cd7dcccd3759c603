package catalog

import (
	"context"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
)

// Bounds on a search.
const (
	defaultMatches = 10
	maxMatches     = 200
	maxTerms       = 24
	maxCompletions = 8 // of one term, in one namespace
)

// What a word counts for, by where it stands.
const (
	inName        = 4
	inNamespace   = 2.5
	inTitle       = 2
	inSummary     = 1.5
	inDescription = 0.7
	inParameter   = 0.6
	asPrefix      = 0.5 // a factor, for a word that only starts with the term
)

// Search ranks tools and named scripts by the words of query. A limit of 0 is the default.
func (v *View) Search(ctx context.Context, query string, limit int, scripts []api.Script) api.Found[api.Match] {
	if limit <= 0 {
		limit = defaultMatches
	}
	sections, unlisted := listed(v.sections(ctx))
	indexes := append(wordIndexes(sections), indexScripts(scripts))
	type place struct{ section, item int }
	best := top[place]{limit: min(limit, maxMatches)}
	score(query, indexes, func(section int, scores []float32) {
		for item, score := range scores {
			if score > 0 {
				best.add(place{section, item}, score)
			}
		}
	})
	found := api.Found[api.Match]{Items: make([]api.Match, len(best.items)), Unlisted: unlisted}
	for i, at := range best.items {
		if at.section < len(sections) {
			found.Items[i] = sections[at.section].tools[at.item].match()
		} else {
			script := scripts[at.item]
			found.Items[i] = api.Match{Tool: script.Name, Signature: "mcpx run " + script.Name, Description: summarize(script.Description)}
		}
	}
	return found
}

func wordIndexes(sections []section) []*wordIndex {
	indexes := make([]*wordIndex, len(sections), len(sections)+1)
	for i, s := range sections {
		indexes[i] = s.words()
	}
	return indexes
}

// wordIndex says which items have which stems.
type wordIndex struct {
	items    int
	postings map[string][]posting
	stems    []string // sorted
}

type posting struct {
	item   int32
	weight float32
	share  float32 // how much of the name, plus how much of the summary, this stem is
}

func indexTools(tools []*Tool) *wordIndex {
	return newWordIndex(tools, func(x *wordIndex, tool *Tool) {
		x.add(tool.Name, inName)
		x.add(tool.namespace, inNamespace)
		x.add(tool.Title, inTitle)
		x.add(tool.summary(), inSummary)
		x.add(tool.Description, inDescription)
		x.add(strings.Join(tool.parsed().input.Properties(), " "), inParameter)
	})
}

func indexScripts(scripts []api.Script) *wordIndex {
	return newWordIndex(scripts, func(x *wordIndex, script api.Script) {
		x.add(script.Name, inName)
		x.add(script.Description, inSummary)
	})
}

func newWordIndex[T any](items []T, add func(*wordIndex, T)) *wordIndex {
	x := &wordIndex{postings: map[string][]posting{}}
	for _, item := range items {
		add(x, item)
		x.items++
	}
	x.stems = slices.Sorted(maps.Keys(x.postings))
	return x
}

// add records the words of text for the current item. A word counts where it counts most.
func (x *wordIndex) add(text string, weight float32) {
	found := terms(text[:min(len(text), 2000)])
	var share float32
	if weight == inName || weight == inSummary {
		share = 1 / float32(len(found))
	}
	for _, term := range found {
		list := x.postings[term]
		if last := len(list) - 1; last >= 0 && int(list[last].item) == x.items {
			list[last].weight, list[last].share = max(list[last].weight, weight), list[last].share+share
		} else {
			x.postings[term] = append(list, posting{int32(x.items), weight, share})
		}
	}
}

// terms gives the distinct stems of text. GitHub gives git, hub and github.
func terms(text string) []string {
	var stems []string
	for run := range strings.FieldsFuncSeq(text, isSeparator) {
		parts := 0
		for word := range words(run) {
			if parts++; !isFiller(word) {
				stems = append(stems, stem(word))
			}
		}
		if parts == 2 {
			stems = append(stems, stem(strings.ToLower(run)))
		}
	}
	slices.Sort(stems)
	return slices.Compact(stems)
}

// lookup calls found with the postings of term, and of longer stems that start with it.
func (x *wordIndex) lookup(term string, found func(list []posting, factor float32)) {
	at, exact := slices.BinarySearch(x.stems, term)
	if exact {
		found(x.postings[term], 1)
		at++
	}
	for _, longer := range x.stems[at:min(at+maxCompletions, len(x.stems))] {
		if len(term) < 3 || !strings.HasPrefix(longer, term) {
			return
		}
		found(x.postings[longer], asPrefix)
	}
}

// score gives each index's scores to scored, which must not keep them. A rare term counts for more
// than a common one. An item gains by having more of the terms, and by being about little else, so
// that "read file" finds read_file before read_media_file.
func score(query string, indexes []*wordIndex, scored func(index int, scores []float32)) {
	wanted := terms(query[:min(len(query), 1000)])
	wanted = wanted[:min(len(wanted), maxTerms)]
	total, largest, having := 0, 0, make([]int, len(wanted))
	for _, x := range indexes {
		total, largest = total+x.items, max(largest, x.items)
		for i, term := range wanted {
			most := 0
			x.lookup(term, func(list []posting, _ float32) { most = max(most, len(list)) })
			having[i] += most
		}
	}
	allScores, allShares, allHits := make([]float32, largest), make([]float32, largest), make([]uint32, largest)
	for index, x := range indexes {
		scores, shares, hits := allScores[:x.items], allShares[:x.items], allHits[:x.items]
		clear(shares)
		clear(scores)
		clear(hits)
		for i, term := range wanted {
			rarity := float32(math.Log(2 + float64(total)/float64(1+having[i])))
			x.lookup(term, func(list []posting, factor float32) {
				for _, p := range list {
					if hits[p.item]&(1<<i) == 0 {
						hits[p.item] |= 1 << i
						scores[p.item] += p.weight * factor * rarity
						shares[p.item] += p.share * factor
					}
				}
			})
		}
		for item := range scores {
			scores[item] *= float32(1+bits.OnesCount32(hits[item])) * (1 + shares[item]*shares[item]/2)
		}
		scored(index, scores)
	}
}
