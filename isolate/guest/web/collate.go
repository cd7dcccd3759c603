package web

import (
	"bytes"
	"sync"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

var collators struct {
	sync.Mutex
	keys  collate.Buffer
	byTag map[string]*collate.Collator
}

// sortKey gives bytes that compare as text does in a locale, whose tag holds the options too.
func sortKey(tag string, text []byte) []byte {
	collators.Lock()
	defer collators.Unlock()
	if collators.byTag == nil {
		collators.byTag = map[string]*collate.Collator{}
	}
	if collators.byTag[tag] == nil {
		collators.byTag[tag] = collate.New(language.Make(tag))
	}
	collators.keys.Reset()
	return bytes.Clone(collators.byTag[tag].Key(&collators.keys, text))
}
