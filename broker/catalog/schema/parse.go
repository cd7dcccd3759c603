package schema

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
)

// Past these bounds, a schema or the rest of it is Any.
const (
	maxSchemaBytes = 1 << 20
	maxDepth       = 24
	maxDefinitions = 500
	// maxWork counts the bytes that become types, since references can name parts of one another.
	maxWork = 2 * maxSchemaBytes
)

// Parse gives the type of the values that a JSON Schema, of any draft, allows.
func Parse(schema []byte) *Type {
	if len(schema) > maxSchemaBytes {
		return anyType()
	}
	root, err := readNode(newDecoder(schema), schema)
	if err != nil {
		return anyType()
	}
	p := parser{root: root, defs: map[*node]*definition{}}
	t := p.parse(root, 0)
	for i := 0; i < len(p.targets); i++ { // parsing a target may add more
		p.defs[p.targets[i]].body = p.parse(p.targets[i], 1)
	}
	p.finishDefinitions()
	return t
}

type parser struct {
	root    *node
	defs    map[*node]*definition
	targets []*node
	work    int
}

func (p *parser) parse(n *node, depth int) *Type {
	if n.is('f') {
		return &Type{Kind: Never}
	}
	if p.work++; !n.is('{') || depth > maxDepth || p.work > maxWork {
		return anyType()
	}
	var parts []*Type
	if ref := n.get("$ref"); ref.is('"') {
		parts = append(parts, p.reference(ref.text))
	}
	parts = append(parts, p.parseAll(n.get("allOf").each('['), depth)...)
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if choices := n.get(keyword).each('['); len(choices) > 0 {
			parts = append(parts, combine(Union, p.parseAll(choices, depth)))
		}
	}
	t, own := combine(Intersection, parts), p.own(n, depth)
	// A bare "object" or "array" beside a better description would only let mistakes through.
	if bare := len(own.Fields) == 0 && (own.Empty() || own.Rest != nil && own.Rest.Kind == Any); !bare || t.Kind == Any {
		t = combine(Intersection, []*Type{own, t})
	}
	if n.get("nullable").is('t') {
		t = combine(Union, []*Type{t, {Kind: Null}})
	}
	return t
}

func (p *parser) parseAll(nodes []*node, depth int) []*Type {
	types := make([]*Type, len(nodes))
	for i, n := range nodes {
		types[i] = p.parse(n, depth+1)
	}
	return types
}

// own is what n says by itself, without references and combinators.
func (p *parser) own(n *node, depth int) *Type {
	values := n.get("enum").each('[')
	if constant := n.get("const"); constant != nil {
		values = []*node{constant}
	}
	var choices []*Type
	for _, value := range values {
		choices = append(choices, p.literal(value))
	}
	if len(choices) == 0 {
		for _, name := range typeNames(n) {
			choices = append(choices, p.ofType(name, n, depth))
		}
	}
	return combine(Union, choices)
}

func (p *parser) literal(value *node) *Type {
	p.work += len(value.raw)
	switch value.kind {
	case 'n':
		return &Type{Kind: Null}
	case '{':
		return &Type{Kind: Object, Rest: anyType()}
	case '[':
		return &Type{Kind: Array, Rest: anyType()}
	}
	return &Type{Kind: Literal, literal: value.compact()}
}

// typeNames gives each type that n names, once, or else the one that its keywords imply.
func typeNames(n *node) []string {
	var names []string
	for _, name := range n.get("type").each('[') {
		if !slices.Contains(names, name.text) && len(names) < 8 {
			names = append(names, name.text)
		}
	}
	switch {
	case len(names) > 0:
		return names
	case n.get("type").is('"'):
		return []string{n.get("type").text}
	case cmp.Or(n.get("properties"), n.get("additionalProperties"), n.get("patternProperties")) != nil, n.get("required").is('['):
		return []string{"object"}
	case cmp.Or(n.get("items"), n.get("prefixItems")) != nil:
		return []string{"array"}
	}
	return []string{"any"}
}

func (p *parser) ofType(name string, n *node, depth int) *Type {
	switch kind := Kind(name); kind {
	case Null, Boolean, Number, Integer, String:
		return &Type{Kind: kind}
	case Object:
		return p.object(n, depth)
	case Array:
		return p.array(n, depth)
	}
	return anyType()
}

// object takes a list of properties as complete unless the schema says that there are more.
// JSON Schema assumes the opposite, but then a misspelt argument would pass for a right one.
func (p *parser) object(n *node, depth int) *Type {
	t, properties, required := &Type{Kind: Object}, n.get("properties"), map[string]bool{}
	var undescribed []Field
	for _, name := range n.get("required").each('[') {
		if name.is('"') && !required[name.text] && properties.get(name.text) == nil {
			undescribed = append(undescribed, Field{Name: name.text, Type: anyType()})
		}
		required[name.text] = true
		p.work += len(name.raw)
	}
	for _, property := range properties.each('{') {
		field := Field{Name: property.name, Type: p.parse(property, depth+1), Optional: !required[property.name], doc: describe(property)}
		p.work += len(field.Name) + len(field.doc)
		t.Fields = append(t.Fields, field)
	}
	others := p.parseAll(n.get("patternProperties").each('{'), depth)
	additional := n.get("additionalProperties")
	takesNothing := depth == 0 && properties != nil // how servers write a tool with no arguments
	if additional != nil || len(t.Fields)+len(others) == 0 && !takesNothing && (undescribed == nil || n.get("type") != nil) {
		others = append(others, p.parse(additional, depth+1))
	}
	if rest := combine(Union, others); rest.Kind != Never {
		t.Rest = rest
	}
	t.Fields = append(t.Fields, undescribed...)
	return t
}

func (p *parser) array(n *node, depth int) *Type {
	leading, rest := n.get("prefixItems"), n.get("items")
	if rest.is('[') {
		leading, rest = rest, n.get("additionalItems")
	}
	t := &Type{Kind: Array}
	least, _ := count(n.get("minItems"))
	for i, element := range p.parseAll(leading.each('['), depth) {
		t.Fields = append(t.Fields, Field{Type: element, Optional: i >= least})
	}
	if most, bounded := count(n.get("maxItems")); !rest.is('f') && (!bounded || most > len(t.Fields)) {
		t.Rest = p.parse(rest, depth+1)
	}
	return t
}

func count(n *node) (int, bool) {
	if n == nil {
		return 0, false
	}
	value, err := strconv.Atoi(string(n.raw))
	return value, err == nil
}

func (p *parser) reference(ref string) *Type {
	p.work += len(ref)
	target, pointer := p.root.find(ref)
	def := p.defs[target]
	if def == nil {
		if target == nil || len(p.targets) == maxDefinitions {
			return anyType()
		}
		def = &definition{name: pointer.LastToken(), id: definitionID{pointer: string(pointer)}, doc: describe(target)}
		p.defs[target], p.targets = def, append(p.targets, target)
	}
	return &Type{Kind: Named, def: def}
}

// finishDefinitions identifies the definitions, and cuts those that stand for themselves.
func (p *parser) finishDefinitions() {
	if len(p.targets) == 0 {
		return
	}
	// Servers repeat one $defs in every tool. If nothing else is referred to, it alone decides the types.
	document := p.root
	for _, section := range []string{"$defs", "definitions"} {
		if !slices.ContainsFunc(p.targets, func(n *node) bool { return !strings.HasPrefix(p.defs[n].id.pointer, "/"+section+"/") }) {
			document = p.root.get(section)
		}
	}
	sum, open := sha256.Sum256(document.raw), map[*definition]bool{}
	for _, target := range p.targets {
		p.defs[target].id.document = sum
		cutCycles(&Type{Kind: Named, def: p.defs[target]}, open)
	}
}

// cutCycles replaces with Any each name that leads back to itself with no object or array
// between, as in A = A | string, which means nothing. open is false for a finished definition.
func cutCycles(t *Type, open map[*definition]bool) {
	for _, member := range t.Members {
		cutCycles(member, open)
	}
	if t.Kind != Named {
		return
	}
	if isOpen, seen := open[t.def]; isOpen {
		*t = Type{Kind: Any}
	} else if def := t.def; !seen {
		open[def] = true
		cutCycles(def.body, open)
		open[def] = false
	}
}

// describe gives what a schema says that its type cannot.
func describe(n *node) string {
	doc := []string{OneLine(n.get("description").string(), 1000)}
	for _, keyword := range []string{"default", "format", "minimum", "maximum", "pattern", "deprecated"} {
		value := n.get(keyword)
		// Generators bound every integer by 2^53, and spell formats out as long patterns.
		if value == nil || value.is('n') || len(value.raw) > 80 || strings.HasSuffix(string(value.raw), "9007199254740991") {
			continue
		}
		doc = append(doc, "@"+keyword, value.compact())
	}
	return strings.TrimSpace(strings.Join(doc, " "))
}
