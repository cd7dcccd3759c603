// Package redact replaces known secrets with [redacted:NAME], whether they appear plain,
// JSON-escaped, URL-encoded, in base64, or in several of these at once.
package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MinLength is the shortest value that is redacted. Shorter ones would match by chance.
	MinLength = 8
	// keptPerName bounds what a token that rotates for months can cost. It is far above the number
	// in use at once, even where every server names its own API_KEY.
	keptPerName  = 4096
	markerPrefix = "[redacted:"
	// textLayers is how many escapings, one inside another, are seen through.
	textLayers = 3
)

// Redactor knows a growing set of secrets. The zero value and nil know none. It is safe for concurrent use.
type Redactor struct {
	mu     sync.Mutex
	names  map[string]string   // by value
	values map[string][]string // by name, oldest first
	index  atomic.Pointer[index]
}

// Add makes value a secret from now on, also after another has taken its place under that name.
func (r *Redactor) Add(name, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.names[value]; known || len(value) < MinLength {
		return
	}
	if r.names == nil {
		r.names, r.values = map[string]string{}, map[string][]string{}
	}
	kept := append(r.values[name], value)
	if len(kept) > keptPerName {
		delete(r.names, kept[0])
		kept = slices.Delete(kept, 0, 1)
	}
	r.names[value], r.values[name] = name, kept
	r.index.Store(nil)
}

func (r *Redactor) current() *index {
	if r == nil {
		return nil
	}
	if x := r.index.Load(); x != nil {
		return x
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.index.Load() == nil {
		r.index.Store(newIndex(r.names))
	}
	return r.index.Load()
}

// Bytes redacts text. When it holds no secret, text itself is returned.
func (r *Redactor) Bytes(text []byte) []byte {
	redacted, _ := r.current().redact(text)
	return redacted
}

// String redacts text.
func (r *Redactor) String(text string) string {
	// The scan only reads, so the string need not be copied.
	if redacted, changed := r.current().redact(unsafe.Slice(unsafe.StringData(text), len(text))); changed {
		return string(redacted)
	}
	return text
}

// JSON redacts a JSON value and keeps it valid: only the strings and numbers that hold a secret
// are written anew. When there are none, value itself is returned.
func (r *Redactor) JSON(value []byte) []byte {
	x := r.current()
	if len(x.find(value, textLayers+1)) == 0 {
		return value
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	out := make([]byte, 0, len(value))
	var text []byte
	copied, binary := 0, false
	for first := true; first || decoder.StackDepth() > 0; first = false {
		kind := decoder.PeekKind()
		if kind != '"' && kind != '0' {
			if _, err := decoder.ReadToken(); err != nil {
				return r.Bytes(value)
			}
			continue
		}
		token, err := decoder.ReadValue()
		if err != nil {
			return r.Bytes(value)
		}
		if kind == '"' {
			text, _ = jsontext.AppendUnquote(text[:0], token) // the only error left is invalid UTF-8, which it repairs
		} else {
			text = append(text[:0], token...)
		}
		if redacted, changed := x.redactMember(text, binary); changed {
			end := int(decoder.InputOffset())
			out, _ = jsontext.AppendQuote(append(out, value[copied:end-len(token)]...), redacted)
			copied = end
		}
		binary = string(text) == "data" || string(text) == "blob"
	}
	end := int(decoder.InputOffset())
	return append(append(out, value[copied:end]...), r.Bytes(value[end:])...)
}

// redactMember puts the marker inside the base64 of MCP's binary members, which must still decode.
func (x *index) redactMember(text []byte, binary bool) ([]byte, bool) {
	redacted, changed := x.redact(text)
	if changed && binary {
		if decoded, err := base64.StdEncoding.AppendDecode(nil, text); err == nil {
			if inner, found := x.redact(decoded); found {
				redacted, _ = x.redact(base64.StdEncoding.AppendEncode(nil, inner))
			}
		}
	}
	return redacted, changed
}

func (x *index) redact(text []byte) (redacted []byte, changed bool) {
	spans := x.find(text, textLayers)
	if len(spans) == 0 {
		return text, false
	}
	redacted = make([]byte, 0, len(text))
	copied := 0
	for _, s := range spans {
		redacted = append(append(redacted, text[copied:s.start]...), s.marker...)
		copied = s.end
	}
	return append(redacted, text[copied:]...), true
}

// marker keeps to characters that need no escaping wherever it lands.
func marker(name string) string {
	return markerPrefix + strings.Map(func(r rune) rune {
		if r < 0x80 && isBase64(byte(r)) || r == '.' {
			return r
		}
		return '_'
	}, name) + "]"
}

var markerIndex = sync.OnceValue(func() *index { return newIndex(map[string]string{markerPrefix: ""}) })

// HasMarker reports whether JSON arguments hold a redaction marker, in any encoding that a secret
// is found in. Such a call would write the marker over the secret that it stands for.
func HasMarker(arguments []byte) bool {
	return len(markerIndex().find(arguments, textLayers+1)) > 0
}
