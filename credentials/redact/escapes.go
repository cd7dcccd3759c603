package redact

import (
	"bytes"
	"encoding/hex"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// Encoders differ in what they escape and how, so a layer of escapes is undone rather than guessed.
// A layer is named by the byte that leads its escapes: \ for JSON, % for URLs, and a line's end
// for base64 that was wrapped.
const leads = "\\%\n\r"

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// findEscaped finds the secrets that show once a layer is undone, as places in text.
func (x *index) findEscaped(text []byte, lead byte, layers int) []span {
	if !x.worthDecoding(text, lead) {
		return nil
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = unescape((*buffer)[:0], text, lead)
	spans := x.find(*buffer, layers-1)
	at := cursor{text: text, lead: lead}
	for i, s := range spans {
		spans[i].start, _ = at.unitOf(s.start)
		_, spans[i].end = at.unitOf(s.end - 1)
	}
	return spans
}

// worthDecoding reports whether an escape in text could be part of a secret, at this layer or a deeper one.
// The second backslash of a pair is looked at in its turn, as the lead of a deeper escape.
func (x *index) worthDecoding(text []byte, lead byte) bool {
	var scratch [utf8.UTFMax]byte
	for at := 0; ; at++ {
		skipped := bytes.IndexByte(text[at:], lead)
		if at += skipped; skipped < 0 || at+1 == len(text) {
			return false
		}
		switch short := shortEscapes[text[at+1]]; {
		case lead == '\n' || lead == '\r':
			if endsBase64Line(text[:at]) {
				return true
			}
		case lead == '\\' && short != 0:
			if x.wanted[short] || (short == '\n' || short == '\r') && endsBase64Line(text[:at]) {
				return true
			}
		default:
			if unit, width := appendUnit(scratch[:0], text[at:], lead); width > 1 && (x.wanted[unit[0]] || unit[0] == '\\' || unit[0] == '%') {
				return true
			}
		}
	}
}

func endsBase64Line(text []byte) bool {
	const shortestLine = 60
	end := len(text)
	for end > 0 && text[end-1] == '\\' {
		end--
	}
	for at := end - 1; at >= end-shortestLine; at-- {
		if at < 0 || !isBase64(text[at]) {
			return false
		}
	}
	return true
}

func unescape(out, text []byte, lead byte) []byte {
	for {
		at := bytes.IndexByte(text, lead)
		if at < 0 {
			return append(out, text...)
		}
		var width int
		out, width = appendUnit(append(out, text[:at]...), text[at:], lead)
		text = text[at+width:]
	}
}

var shortEscapes = [256]byte{'"': '"', '\'': '\'', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnit decodes the escape that text starts with, or else copies one byte.
func appendUnit(out, text []byte, lead byte) (_ []byte, width int) {
	switch {
	case text[0] != lead || len(text) < 2:
	case lead == '\n':
		return out, 1
	case lead == '\r':
		if text[1] == '\n' {
			return out, 2
		}
	case lead == '%':
		if b, ok := hexAt(text, 1, 2); ok {
			return append(out, byte(b)), 3
		}
	case shortEscapes[text[1]] != 0:
		return append(out, shortEscapes[text[1]]), 2
	case text[1] == 'u':
		r, ok := hexAt(text, 2, 4)
		if !ok {
			break
		}
		if utf16.IsSurrogate(r) && bytes.HasPrefix(text[6:], []byte(`\u`)) {
			low, _ := hexAt(text, 8, 4)
			if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
				return utf8.AppendRune(out, pair), 12
			}
		}
		return utf8.AppendRune(out, r), 6
	}
	return append(out, text[0]), 1
}

func hexAt(text []byte, at, digits int) (rune, bool) {
	var pair [2]byte
	if at+digits > len(text) {
		return 0, false
	}
	_, err := hex.Decode(pair[2-digits/2:], text[at:at+digits])
	return rune(pair[0])<<8 | rune(pair[1]), err == nil
}

// cursor turns rising offsets in the unescaped text into places in the text.
type cursor struct {
	text         []byte
	lead         byte
	raw, decoded int
}

// unitOf returns the escape, or the plain byte, that gave the byte at offset.
func (c *cursor) unitOf(offset int) (start, end int) {
	var scratch [utf8.UTFMax]byte
	for {
		unit, width := appendUnit(scratch[:0], c.text[c.raw:], c.lead)
		if c.decoded+len(unit) > offset {
			return c.raw, c.raw + width
		}
		c.raw, c.decoded = c.raw+width, c.decoded+len(unit)
	}
}
