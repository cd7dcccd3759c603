// Package schema turns JSON Schemas, and JSON values that have none, into types that a model or
// a compiler can read. Its input comes from servers, so all work is bounded and nothing fails:
// what cannot be understood is Any.
package schema

import "slices"

// Kind is the form of a Type. Kinds that TypeScript has a word for are that word.
type Kind string

// Kinds of Type.
const (
	Any          Kind = "any"
	Never        Kind = "never"
	Null         Kind = "null"
	Boolean      Kind = "boolean"
	Number       Kind = "number"
	String       Kind = "string"
	Integer      Kind = "integer"
	Literal      Kind = "literal"
	Array        Kind = "array"
	Object       Kind = "object"
	Union        Kind = "union"
	Intersection Kind = "intersection"
	Named        Kind = "named"
)

// Type is an immutable description of JSON values.
type Type struct {
	Kind Kind `json:"kind"`
	// Fields are an Object's properties, or an Array's leading elements.
	Fields []Field `json:"fields,omitempty"`
	// Rest is the type of all other properties or elements. Nil: there are none.
	Rest    *Type   `json:"rest,omitempty"`
	Members []*Type `json:"members,omitempty"` // of a Union or Intersection

	literal string      // JSON
	def     *definition // of a Named type
}

// Field is a property of an object, or an element of a tuple.
type Field struct {
	Name     string `json:"name"`
	Type     *Type  `json:"type"`
	Optional bool   `json:"optional,omitempty"`
	doc      string
}

// definition is the target of a $ref. It is written once under a name, however often it is used.
type definition struct {
	name string
	id   definitionID
	doc  string
	body *Type
}

// definitionID is equal for definitions that are sure to be the same type, even in two schemas.
type definitionID struct {
	document [32]byte
	pointer  string
}

func anyType() *Type { return &Type{Kind: Any} }

// resolved looks through names. Parse leaves no cycle of bare names.
func (t *Type) resolved() *Type {
	for t.Kind == Named {
		t = t.def.body
	}
	return t
}

// Properties names the properties of an object type.
func (t *Type) Properties() (names []string) {
	seen := map[*Type]bool{}
	var walk func(*Type)
	walk = func(t *Type) {
		if t = t.resolved(); seen[t] {
			return
		}
		seen[t] = true
		for _, field := range t.Fields {
			names = append(names, field.Name)
		}
		for _, member := range t.Members {
			walk(member)
		}
	}
	walk(t)
	slices.Sort(names)
	return slices.Compact(names)
}

// Empty reports whether t is the object with no properties.
func (t *Type) Empty() bool {
	t = t.resolved()
	return t.Kind == Object && len(t.Fields) == 0 && t.Rest == nil
}

// Omittable reports whether {} is sure to be a value of t.
func (t *Type) Omittable() bool {
	t = t.resolved()
	return t.Kind == Any || t.Kind == Object && !slices.ContainsFunc(t.Fields, func(f Field) bool { return !f.Optional })
}

// combine makes the Union or Intersection of types, in its simplest form.
func combine(kind Kind, types []*Type) *Type {
	absorbing, neutral := Any, Never
	if kind == Intersection {
		absorbing, neutral = Never, Any
	}
	type leaf struct {
		kind    Kind
		literal string
		def     *definition
	}
	seen := map[leaf]bool{}
	var members []*Type
	for _, t := range types {
		parts := []*Type{t}
		if t.Kind == kind {
			parts = t.Members
		}
		for _, part := range parts {
			key, isLeaf := leaf{part.Kind, part.literal, part.def}, part.Fields == nil && part.Rest == nil && part.Members == nil
			if part.Kind == absorbing {
				return part
			}
			if part.Kind != neutral && (!isLeaf || !seen[key]) {
				members = append(members, part)
			}
			seen[key] = seen[key] || isLeaf
		}
	}
	switch len(members) {
	case 0:
		return &Type{Kind: neutral}
	case 1:
		return members[0]
	}
	return &Type{Kind: kind, Members: members}
}
