package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	gramSize   = 4
	maxStride  = 32
	filterBits = 17
)

// form is one spelling of a secret.
type form struct {
	text, marker string
	// In base64, the character on either side may hold a few of the secret's bits.
	sharesBefore, sharesAfter bool
}

// index finds many forms in one pass that skips most of the text: every form is long enough to
// cover one of the four-byte grams that are sampled a stride apart.
type index struct {
	stride int
	filter [1 << filterBits / 64]uint64
	grams  map[uint32][]placed
	// wanted marks the bytes that occur in any form. Escapes of other bytes need no decoding.
	wanted [256]bool
}

// placed is a gram's place in a form.
type placed struct {
	*form
	offset int
}

// span is where a secret stands in a text.
type span struct {
	start, end int
	marker     string
}

func newIndex(names map[string]string) *index {
	var forms []form
	for value, name := range names {
		forms = append(forms, formsOf(value, marker(name))...)
	}
	x := &index{stride: maxStride, grams: map[uint32][]placed{}}
	for _, f := range forms {
		x.stride = min(x.stride, len(f.text)-gramSize+1)
	}
	for i, f := range forms {
		for offset := range x.stride {
			gram := binary.LittleEndian.Uint32([]byte(f.text[offset : offset+gramSize]))
			x.filter[slot(gram)/64] |= 1 << (slot(gram) % 64)
			x.grams[gram] = append(x.grams[gram], placed{&forms[i], offset})
		}
		for _, b := range []byte(f.text) {
			x.wanted[b] = true
		}
	}
	return x
}

func slot(gram uint32) uint32 { return gram * 0x9E3779B1 >> (32 - filterBits) }

// formsOf lists the spellings that undoing escapes does not lead back to the value itself.
func formsOf(value, marker string) []form {
	forms := []form{{text: value, marker: marker}, {text: strings.ReplaceAll(value, " ", "+"), marker: marker}}
	quoted, _ := jsontext.AppendQuote(nil, value)
	for _, plain := range []string{value, string(quoted[1 : len(quoted)-1])} {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			for shift := range 3 {
				encoded := encoding.EncodeToString(append(make([]byte, shift), plain...))
				from, to := shift*8, (shift+len(plain))*8 // in bits
				forms = append(forms, form{encoded[(from+5)/6 : to/6], marker, from%6 != 0, to%6 != 0})
			}
		}
	}
	slices.SortFunc(forms, func(a, b form) int { return cmp.Compare(a.text, b.text) })
	return slices.Compact(forms)
}

// find returns the places of secrets under up to so many layers of escaping, in order and apart.
func (x *index) find(text []byte, layers int) []span {
	if x == nil || len(x.grams) == 0 || len(text) < MinLength {
		return nil
	}
	spans := x.findLiteral(text)
	for i := 0; layers > 0 && i < len(leads); i++ {
		spans = append(spans, x.findEscaped(text, leads[i], layers)...)
	}
	return merge(spans)
}

func (x *index) findLiteral(text []byte) (spans []span) {
	for at := x.nextCandidate(text, 0); at >= 0; at = x.nextCandidate(text, at+x.stride) {
		for _, p := range x.grams[binary.LittleEndian.Uint32(text[at:])] {
			start := at - p.offset
			if end := start + len(p.text); start >= 0 && end <= len(text) && string(text[start:end]) == p.text {
				spans = append(spans, p.widen(text, start, end))
			}
		}
	}
	return spans
}

func (x *index) nextCandidate(text []byte, at int) int {
	for stride := x.stride; at+gramSize <= len(text); at += stride {
		if s := slot(binary.LittleEndian.Uint32(text[at : at+gramSize])); x.filter[s/64]&(1<<(s%64)) != 0 {
			return at
		}
	}
	return -1
}

// widen takes in the base64 characters that a match shares with its neighbours, and any padding.
func (f *form) widen(text []byte, start, end int) span {
	if f.sharesBefore && start > 0 && isBase64(text[start-1]) {
		start--
	}
	if f.sharesAfter && end < len(text) && isBase64(text[end]) {
		end++
		for limit := min(end+2, len(text)); end < limit && text[end] == '='; {
			end++
		}
	}
	return span{start, end, f.marker}
}

func isBase64(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || b == '+' || b == '/' || b == '-' || b == '_'
}

// merge joins overlapping spans, so that no part of either secret is left.
func merge(spans []span) []span {
	if len(spans) < 2 {
		return spans
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		if last := &merged[len(merged)-1]; s.start < last.end {
			last.end = max(last.end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}
