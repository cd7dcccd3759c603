package openapi

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pb33f/go-yaml"
	"github.com/pb33f/libopenapi/datamodel/high/base"
	yamljson "github.com/pb33f/libopenapi/json"
	"github.com/pb33f/libopenapi/utils"
)

// Each tool carries its own copy of the definitions that it uses, nearest first, up to these sizes.
// Where every schema leads to every other, a listing would otherwise grow as their product.
const (
	inputDefinitions  = 64 << 10
	outputDefinitions = 16 << 10
)

// schemas turns a description's schemas into JSON Schema, for one direction.
type schemas struct {
	root  *yaml.Node
	input bool

	definitions map[string]*definition // by reference
	names       map[string]bool
	members     map[*yaml.Node]map[string]*yaml.Node
}

// fragment is a schema's JSON, and the definitions that it refers to.
type fragment struct {
	json []byte
	uses []*definition
}

type definition struct {
	name string
	node *yaml.Node
	body *fragment // made on first use
}

func newSchemas(root *yaml.Node, input bool) *schemas {
	return &schemas{
		root: root, input: input,
		definitions: map[string]*definition{}, names: map[string]bool{}, members: map[*yaml.Node]map[string]*yaml.Node{},
	}
}

// nodeOf gives a schema as it was written, which is nil if there is none.
func nodeOf(proxy *base.SchemaProxy) *yaml.Node {
	switch {
	case proxy == nil:
		return nil
	case proxy.IsReference():
		return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("$ref"), scalar(proxy.GetReference())}}
	}
	return proxy.GetValueNode()
}

// standalone closes a schema over its definitions.
func (s *schemas) standalone(f *fragment) []byte {
	if len(f.uses) == 0 {
		return f.json
	}
	room := outputDefinitions
	if s.input {
		room = inputDefinitions
	}
	f.json = f.json[:len(f.json)-1]
	f.key("$defs")
	f.write("{")
	seen := map[*definition]bool{}
	for i := 0; i < len(f.uses); i++ {
		d := f.uses[i]
		if seen[d] {
			continue
		}
		seen[d] = true
		if d.body == nil {
			d.body = &fragment{}
			s.write(d.body, d.node, "")
		}
		f.key(d.name)
		if len(d.body.json) > room && i > 0 {
			f.write("{}")
			continue
		}
		room -= len(d.body.json)
		f.json, f.uses = append(f.json, d.body.json...), append(f.uses, d.body.uses...)
	}
	f.write("}}")
	return bytes.Clone(f.json)
}

// write adds a schema, with a description that replaces its own. It keeps what says which values
// fit. Outputs lose their prose too: there is far more of it, and the values will speak for themselves.
func (s *schemas) write(f *fragment, node *yaml.Node, description string) {
	if node != nil && node.Value == "false" {
		f.write("false")
		return
	}
	nullable := s.isTrue(node, "nullable")
	if nullable {
		f.write(`{"anyOf":[{"type":"null"},`)
	}
	f.write("{")
	for key, value := range pairs(node) {
		s.writeKeyword(f, node, key, value)
	}
	if nullable {
		f.write("}]")
	}
	if own := s.member(node, "description"); description == "" && own != nil {
		description = own.Value
	}
	if s.input && description != "" {
		f.key("description")
		f.quote(brief(description))
	}
	f.write("}")
}

func (s *schemas) writeKeyword(f *fragment, schema *yaml.Node, key string, value *yaml.Node) {
	switch key {
	case "$ref":
		d := s.define(value.Value)
		f.key(key)
		f.quote("#/$defs/" + d.name)
		f.uses = append(f.uses, d)
	case "items", "additionalProperties", "not":
		f.key(key)
		s.write(f, value, "")
	case "allOf", "anyOf", "oneOf", "prefixItems":
		f.key(key)
		f.write("[")
		for _, option := range value.Content {
			f.comma()
			s.write(f, option, "")
		}
		f.write("]")
	case "properties", "patternProperties":
		f.key(key)
		f.write("{")
		for name, property := range pairs(value) {
			if !s.goesTheOtherWay(property) {
				f.key(name)
				s.write(f, property, "")
			}
		}
		f.write("}")
	case "required":
		f.key(key)
		f.write("[")
		for _, name := range value.Content {
			if !s.goesTheOtherWay(s.member(s.member(schema, "properties"), name.Value)) {
				f.comma()
				f.quote(name.Value)
			}
		}
		f.write("]")
	case "format":
		if s.input && value.Value == "binary" {
			f.key("contentEncoding")
			f.quote("base64")
		} else if s.input {
			f.copy(key, value)
		}
	case "type", "enum", "const":
		f.copy(key, value)
	case "default", "deprecated", "pattern", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems":
		if s.input {
			f.copy(key, value)
		}
	}
}

func (s *schemas) goesTheOtherWay(property *yaml.Node) bool {
	if s.input {
		return s.isTrue(property, "readOnly")
	}
	return s.isTrue(property, "writeOnly")
}

func (s *schemas) define(ref string) *definition {
	if d := s.definitions[ref]; d != nil {
		return d
	}
	d, last := &definition{node: s.root}, ""
	for _, step := range strings.Split(ref, "/")[1:] {
		if decoded, err := url.PathUnescape(step); err == nil {
			step = decoded
		}
		last = strings.ReplaceAll(strings.ReplaceAll(reveal(step), "~1", "/"), "~0", "~")
		if i, err := strconv.Atoi(last); err == nil && d.node != nil && d.node.Kind == yaml.SequenceNode && 0 <= i && i < len(d.node.Content) {
			d.node = d.node.Content[i]
		} else {
			d.node = s.member(d.node, last)
		}
	}
	d.name = unique(s.names, identifier(last))
	s.definitions[ref] = d
	return d
}

// follow gives the schema at the end of a chain of references.
func (s *schemas) follow(node *yaml.Node) *yaml.Node {
	for range 32 {
		if ref := s.member(node, "$ref"); ref != nil {
			node = s.define(ref.Value).node
		}
	}
	return node
}

// types lists the types that a schema names, or else that each of its options does. It is nil if that leaves them open.
func (s *schemas) types(node *yaml.Node) (names []string) {
	node = s.follow(node)
	options := []*yaml.Node{node}
	if list := cmp.Or(s.member(node, "anyOf"), s.member(node, "oneOf"), s.member(node, "allOf")); list != nil && s.member(node, "type") == nil {
		options = list.Content
	}
	for _, option := range options {
		kind := s.member(s.follow(option), "type")
		if kind == nil {
			return nil
		}
		for _, name := range append([]*yaml.Node{kind}, kind.Content...) {
			names = append(names, strings.Clone(name.Value))
		}
	}
	return names
}

// member finds a key in a mapping. Large ones, such as all the named schemas, are indexed.
func (s *schemas) member(node *yaml.Node, key string) *yaml.Node {
	if node == nil || len(node.Content) < 32 {
		for name, value := range pairs(node) {
			if name == key {
				return value
			}
		}
		return nil
	}
	if s.members[node] == nil {
		s.members[node] = maps.Collect(pairs(node))
	}
	return s.members[node][key]
}

func (s *schemas) isTrue(node *yaml.Node, key string) bool {
	value := s.member(node, key)
	return value != nil && value.Value == "true"
}

// pairs ranges over a mapping, with YAML's merges resolved. Anything else has none.
func pairs(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		if node = utils.ResolveMergeNodes(node); node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if !yield(reveal(pair[0].Value), pair[1]) {
				return
			}
		}
	}
}

func (f *fragment) write(json string) { f.json = append(f.json, json...) }

func (f *fragment) quote(text string) {
	f.json, _ = jsontext.AppendQuote(f.json, text) // invalid UTF-8 is repaired
}

func (f *fragment) comma() {
	if last := f.json[len(f.json)-1]; last != '{' && last != '[' {
		f.write(",")
	}
}

func (f *fragment) key(name string) {
	f.comma()
	f.quote(name)
	f.write(":")
}

// copy adds a keyword with its value, unless JSON has no such value.
func (f *fragment) copy(key string, value *yaml.Node) {
	if value.Tag == "!!str" {
		f.key(key)
		f.quote(value.Value)
	} else if json, err := yamljson.YAMLNodeToJSON(value, ""); err == nil && (*jsontext.Value)(&json).Compact() == nil {
		f.key(key)
		f.json = append(f.json, json...)
	}
}

// unique numbers a name if it is taken, and takes it.
func unique(taken map[string]bool, name string) string {
	if taken[name] {
		return unique(taken, fmt.Sprintf("%s_%d", name, len(taken)))
	}
	taken[name] = true
	return name
}
