package schema

import (
	"bytes"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// node is a JSON value whose objects keep their order. A nil node is an absent one.
type node struct {
	kind     jsontext.Kind
	raw      []byte
	text     string // of a string
	name     string // in its parent object
	children []*node
	byName   map[string]*node
}

func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// readNode reads the next value of data. The decoder bounds its depth.
func readNode(dec *jsontext.Decoder, data []byte) (*node, error) {
	start := dec.InputOffset()
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind()}
	switch n.kind {
	case '"':
		n.text = token.String()
	case '{', '[':
		if err := n.readChildren(dec, data); err != nil {
			return nil, err
		}
	}
	n.raw = bytes.TrimLeft(data[start:dec.InputOffset()], ":, \t\r\n")
	return n, nil
}

func (n *node) readChildren(dec *jsontext.Decoder, data []byte) error {
	if n.kind == '{' {
		n.byName = map[string]*node{}
	}
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var name string
		if n.kind == '{' {
			token, err := dec.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
		}
		child, err := readNode(dec, data)
		if err != nil {
			return err
		}
		child.name = name
		if earlier := n.byName[name]; earlier != nil {
			*earlier = *child // as in JSON.parse, the last one wins
			continue
		}
		n.children = append(n.children, child)
		if n.kind == '{' {
			n.byName[name] = child
		}
	}
	_, err := dec.ReadToken()
	return err
}

func (n *node) get(name string) *node {
	if n == nil {
		return nil
	}
	return n.byName[name]
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

// each gives the children of n, if it is of that kind.
func (n *node) each(kind jsontext.Kind) []*node {
	if !n.is(kind) {
		return nil
	}
	return n.children
}

func (n *node) string() string {
	if n == nil {
		return ""
	}
	return n.text
}

// compact gives n as JSON on one line, which JavaScript reads too.
func (n *node) compact() string {
	out, _ := jsontext.AppendFormat(nil, n.raw, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true))
	return string(out)
}

// find follows a $ref within the document. Other documents are never fetched.
func (n *node) find(ref string) (*node, jsontext.Pointer) {
	fragment, local := strings.CutPrefix(ref, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	pointer := jsontext.Pointer(fragment)
	if !local || !pointer.IsValid() {
		return nil, ""
	}
	for token := range pointer.Tokens() {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(n.each('[')) {
			n = n.children[i]
		} else {
			n = n.get(token)
		}
	}
	return n, pointer
}
