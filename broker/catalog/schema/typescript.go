package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// namer gives out the names of one namespace's types.
type namer struct {
	prefix  string
	byID    map[definitionID]string
	uses    map[string]int
	pending []*definition
}

func newNamer(namespace string) namer {
	return namer{prefix: namespace + "_", byID: map[definitionID]string{}, uses: map[string]int{}}
}

// fresh makes a name from hint that has not been given before.
func (n *namer) fresh(hint string) string {
	name := n.prefix + cmp.Or(pascal(hint), "Root")
	if n.uses[name]++; n.uses[name] > 1 {
		return name + "_" + strconv.Itoa(n.uses[name])
	}
	return name
}

func (n *namer) name(def *definition) string {
	if n.byID[def.id] == "" {
		n.byID[def.id] = n.fresh(def.name)
		n.pending = append(n.pending, def)
	}
	return n.byID[def.id]
}

// TypeScript writes the types of one namespace in full.
type TypeScript struct{ names namer }

// NewTypeScript makes a writer whose named types start with namespace, an identifier.
func NewTypeScript(namespace string) *TypeScript { return &TypeScript{newNamer(namespace)} }

// Type gives t with its comments. Lines after the first start with indent.
func (ts *TypeScript) Type(t *Type, indent string) string {
	p := printer{names: &ts.names}
	p.print(t, indent, 0)
	return p.String()
}

// Definitions declares the named types that were used.
func (ts *TypeScript) Definitions() string {
	var out strings.Builder
	for i := 0; i < len(ts.names.pending); i++ { // writing one may add more
		def := ts.names.pending[i]
		if def.doc != "" {
			out.WriteString(Comment(def.doc) + "\n")
		}
		fmt.Fprintf(&out, "type %s = %s;\n", ts.names.name(def), ts.Type(def.body, ""))
	}
	return out.String()
}

// Brief gives t as TypeScript on one line of about limit bytes at most. It leaves out the deepest parts first.
func (t *Type) Brief(limit int) string {
	var p *printer
	for _, p = range []*printer{{levels: 5}, {levels: 4}, {levels: 3}, {levels: 2}, {levels: 2, terse: true}, {levels: 1}} {
		p.limit = limit
		if p.print(t, "", 0); p.Len() <= limit {
			break
		}
	}
	return p.String()
}

// printer writes one type: in full if it has names, else briefly, within levels and limit.
type printer struct {
	strings.Builder
	names         *namer
	levels, limit int
	terse         bool          // inner objects show only what they require
	within        []*definition // those that a brief printer is in the middle of
}

const briefChoices = 8

func (p *printer) brief() bool { return p.names == nil }

// full leaves room to close the named types that are open.
func (p *printer) full() bool { return p.brief() && p.Len()+len(" | …)")*len(p.within) > p.limit }

func (p *printer) print(t *Type, indent string, level int) {
	switch t.Kind {
	case Named:
		p.named(t.def, indent, level)
	case Integer:
		p.WriteString("number")
	case Literal:
		if p.brief() && len(t.literal) > p.limit {
			p.WriteString("…")
		} else {
			p.WriteString(t.literal)
		}
	case Union, Intersection:
		p.members(t, indent, level)
	case Array:
		p.array(t, indent, level)
	case Object:
		p.object(t, indent, level)
	default:
		p.WriteString(string(t.Kind))
	}
}

func (p *printer) named(def *definition, indent string, level int) {
	switch {
	case !p.brief():
		p.WriteString(p.names.name(def))
	case slices.Contains(p.within, def):
		p.WriteString("…")
	default:
		p.within = append(p.within, def)
		p.print(def.body, indent, level)
		p.within = p.within[:len(p.within)-1]
	}
}

// operand prints t where an operator binds tighter than | and &.
func (p *printer) operand(t *Type, indent string, level int) {
	if len(t.Members) > 0 || p.brief() && len(t.resolved().Members) > 0 && !slices.Contains(p.within, t.def) {
		p.WriteByte('(')
		defer p.WriteByte(')')
	}
	p.print(t, indent, level)
}

func (p *printer) members(t *Type, indent string, level int) {
	for i, member := range t.Members {
		if i > 0 && t.Kind == Union {
			p.WriteString(" | ")
		} else if i > 0 {
			p.WriteString(" & ")
		}
		if p.full() || p.brief() && i == briefChoices {
			p.WriteString("…")
			return
		}
		p.operand(member, indent, level)
	}
}

func (p *printer) array(t *Type, indent string, level int) {
	if len(t.Fields) == 0 {
		p.operand(cmp.Or(t.Rest, anyType()), indent, level)
		p.WriteString("[]")
		return
	}
	p.WriteByte('[')
	defer p.WriteByte(']')
	for i, element := range t.Fields {
		if i > 0 {
			p.WriteString(", ")
		}
		if p.full() {
			p.WriteString("…")
			return
		}
		if p.operand(element.Type, indent, level); element.Optional {
			p.WriteByte('?')
		}
	}
	if t.Rest != nil {
		p.WriteString(", ...")
		p.operand(t.Rest, indent, level)
		p.WriteString("[]")
	}
}

func (p *printer) object(t *Type, indent string, level int) {
	if p.brief() && level >= p.levels {
		p.WriteString("{…}")
		return
	}
	fields := t.Fields
	if p.terse || p.levels == 1 { // the list may be cut, so what is required goes first
		fields = slices.Concat(
			slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Optional }),
			slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return !f.Optional }))
	}
	inner, before, between, after := indent, "", ", ", ""
	if !p.brief() && slices.ContainsFunc(fields, func(f Field) bool { return f.doc != "" }) {
		inner = indent + "  "
		before, between, after = "\n"+inner, ";\n"+inner, ";\n"+indent
	}
	p.WriteString("{" + before)
	defer p.WriteString(after + "}")
	for i, field := range fields {
		if i > 0 {
			p.WriteString(between)
		}
		if p.full() || p.brief() && len(field.Name) > p.limit || p.terse && level > 0 && field.Optional {
			p.WriteString("…")
			return
		}
		if field.doc != "" && !p.brief() {
			p.WriteString(Comment(field.doc) + before)
		}
		if p.WriteString(Key(field.Name)); field.Optional {
			p.WriteByte('?')
		}
		p.WriteString(": ")
		p.print(field.Type, inner, level+1)
	}
	switch {
	case len(fields) == 0:
		p.WriteString("[key: string]: ")
		p.print(cmp.Or(t.Rest, anyType()), inner, level+1)
	case t.Rest != nil: // TypeScript wants an index signature to cover the named properties too
		p.WriteString(between + "[key: string]: any")
	}
}
