package schema

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Bounds on a shape.
const (
	shapeDepth    = 6
	shapeElements = 16 // how many of an array's elements are looked at
	shapeFields   = 100
	shapeSize     = 400 // fields in all
)

// Shape gives the type of a JSON value: field names and kinds, never a value. An object whose
// keys look like data rather than names is given as a map, without them.
func Shape(value []byte) *Type {
	t, err := readShape(newDecoder(value), 0)
	if err != nil {
		return anyType()
	}
	return prune(t)
}

// Merge gives a shape that covers two others.
func Merge(a, b *Type) *Type { return prune(merge(a, b)) }

func readShape(dec *jsontext.Decoder, depth int) (*Type, error) {
	switch kind := dec.PeekKind(); {
	case kind == '"':
		return &Type{Kind: String}, dec.SkipValue()
	case kind == '0':
		return &Type{Kind: Number}, dec.SkipValue()
	case kind == 't' || kind == 'f':
		return &Type{Kind: Boolean}, dec.SkipValue()
	case kind == 'n':
		return &Type{Kind: Null}, dec.SkipValue()
	case kind == '[' && depth < shapeDepth:
		return readArrayShape(dec, depth)
	case kind == '{' && depth < shapeDepth:
		return readObjectShape(dec, depth)
	}
	return anyType(), dec.SkipValue()
}

func readArrayShape(dec *jsontext.Decoder, depth int) (*Type, error) {
	t := &Type{Kind: Array}
	_, err := dec.ReadToken()
	for i := 0; err == nil && dec.PeekKind() != ']'; i++ {
		var element *Type
		if i >= shapeElements {
			err = dec.SkipValue()
		} else if element, err = readShape(dec, depth+1); err == nil {
			t.Rest = merge(t.Rest, element)
		}
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return t, err
}

func readObjectShape(dec *jsontext.Decoder, depth int) (*Type, error) {
	t := &Type{Kind: Object}
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != '}' {
		var key jsontext.Token
		if key, err = dec.ReadToken(); err != nil {
			break
		}
		if field := (Field{Name: key.String()}); len(t.Fields) > shapeFields || t.field(field.Name) != nil {
			err = dec.SkipValue()
		} else {
			field.Type, err = readShape(dec, depth+1)
			t.Fields = append(t.Fields, field)
		}
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	if err == nil && keysAreData(t.Fields) {
		t = asMap(t)
	}
	return t, err
}

func (t *Type) field(name string) *Field {
	if i := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return &t.Fields[i]
	}
	return nil
}

// keysAreData guesses whether an object is a map: by a key that no programmer would choose,
// by its size, or by values that are all alike.
func keysAreData(fields []Field) bool {
	if len(fields) > shapeFields || slices.ContainsFunc(fields, func(f Field) bool { return !isFieldName(f.Name) }) {
		return true
	}
	if len(fields) < 2 {
		return false
	}
	first := fields[0].Type
	alike := !slices.ContainsFunc(fields, func(f Field) bool {
		return f.Type.Kind != first.Kind || !slices.EqualFunc(f.Type.Fields, first.Fields, func(a, b Field) bool { return a.Name == b.Name })
	})
	return alike && (len(first.Fields) > 0 || len(fields) > 16)
}

// isFieldName is false for ids, addresses, paths, dates, tokens and phrases.
func isFieldName(key string) bool {
	key = strings.TrimPrefix(key, "@")
	digits := 0
	for _, r := range key {
		if isDigit(r) {
			digits++
		}
	}
	// A name may end in a number, as line2 and sha256 do.
	numbered := digits == 1 || digits == 2 && strings.HasSuffix(key, "64") || digits == 3 && strings.HasSuffix(key, "256")
	return len(key) <= 40 && isIdentifier(key) && (digits == 0 || numbered)
}

func asMap(object *Type) *Type {
	t := &Type{Kind: Object, Rest: object.Rest}
	for _, field := range object.Fields {
		t.Rest = merge(t.Rest, field.Type)
	}
	return t
}

// merge keeps at most one member of each kind. A nil shape is that of no value.
func merge(a, b *Type) *Type {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case b.Kind == Union:
		for _, member := range b.Members {
			a = merge(a, member)
		}
		return a
	case a.Kind == Union:
		i := slices.IndexFunc(a.Members, func(m *Type) bool { return m.Kind == b.Kind })
		if i < 0 {
			break
		}
		members := slices.Clone(a.Members)
		members[i] = merge(members[i], b)
		return &Type{Kind: Union, Members: members}
	case a.Kind == Object && b.Kind == Object:
		return mergeObjects(a, b)
	case a.Kind == b.Kind:
		return &Type{Kind: a.Kind, Rest: merge(a.Rest, b.Rest)}
	}
	return combine(Union, []*Type{a, b})
}

func mergeObjects(a, b *Type) *Type {
	t, shared := &Type{Kind: Object, Rest: merge(a.Rest, b.Rest)}, 0
	for _, field := range a.Fields {
		if other := b.field(field.Name); other != nil {
			field.Type, field.Optional = merge(field.Type, other.Type), field.Optional || other.Optional
			shared++
		} else {
			field.Optional = true
		}
		t.Fields = append(t.Fields, field)
	}
	for _, field := range b.Fields {
		if field.Optional = true; a.field(field.Name) == nil {
			t.Fields = append(t.Fields, field)
		}
	}
	// Two objects in one place that have no key in common are keyed by data.
	if t.Rest != nil || len(t.Fields) > shapeFields || shared == 0 && len(a.Fields) > 0 && len(b.Fields) > 0 {
		return asMap(t)
	}
	return t
}

// prune drops the deepest levels of a shape until it is small.
func prune(t *Type) *Type {
	for depth := shapeDepth; ; depth-- {
		size := 0
		if cut := cutBelow(t, depth, &size); size <= shapeSize {
			return cut
		}
	}
}

func cutBelow(t *Type, depth int, size *int) *Type {
	if t == nil {
		return nil
	}
	if depth == 0 && (t.Kind == Object || t.Kind == Array) {
		return anyType()
	}
	cut := &Type{Kind: t.Kind, Rest: cutBelow(t.Rest, depth-1, size)}
	for _, field := range t.Fields {
		*size++
		field.Type = cutBelow(field.Type, depth-1, size)
		cut.Fields = append(cut.Fields, field)
	}
	for _, member := range t.Members {
		cut.Members = append(cut.Members, cutBelow(member, depth, size))
	}
	if t.Kind == Union {
		return combine(Union, cut.Members)
	}
	return cut
}
