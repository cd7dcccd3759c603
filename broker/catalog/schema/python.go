package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Python writes the types of one namespace as they stand in a stub file.
type Python struct {
	names namer
	dicts strings.Builder
}

// NewPython makes a writer whose named types start with namespace, an identifier.
func NewPython(namespace string) *Python { return &Python{names: newNamer(PythonName(namespace))} }

// PythonName gives an identifier of JavaScript as one of Python.
func PythonName(identifier string) string {
	keywords := "False None True and as assert async await break class continue def del elif else except finally for from " +
		"global if import in is lambda nonlocal not or pass raise return try while with yield"
	if slices.Contains(strings.Fields(keywords), identifier) {
		return identifier + "_"
	}
	return strings.ReplaceAll(identifier, "$", "_")
}

// Parameters gives t as a function's keyword parameters, and a line of documentation for each that has any.
func (py *Python) Parameters(t *Type, hint string) (list string, docs []string) {
	whole := t
	if t = flatten(t.resolved()); t.Kind != Object || len(t.Fields) == 0 && t.Rest != nil {
		return "**args: Any", []string{"args: " + whole.Brief(1000)}
	}
	if slices.ContainsFunc(t.Fields, func(f Field) bool { return !isIdentifier(f.Name) || PythonName(f.Name) != f.Name }) {
		return "**args: Unpack[" + py.Type(t, hint+" args") + "]", nil
	}
	var parameters []string
	for _, field := range t.Fields {
		parameter := field.Name + ": " + py.Type(field.Type, field.Name)
		if field.Optional {
			parameter += " = ..."
		}
		if parameters = append(parameters, parameter); field.doc != "" {
			docs = append(docs, field.Name+": "+field.doc)
		}
	}
	if len(parameters) > 0 {
		parameters = slices.Insert(parameters, 0, "*")
	}
	if t.Rest != nil {
		parameters = append(parameters, "**others: "+py.Type(t.Rest, hint))
	}
	return strings.Join(parameters, ", "), docs
}

// Type gives an expression for t. Objects in it are named after hint.
func (py *Python) Type(t *Type, hint string) string {
	switch t = flatten(t); t.Kind {
	case Named:
		return py.names.name(t.def)
	case Literal:
		return "Literal[" + pythonLiteral(t) + "]"
	case Union:
		return py.union(t.Members, hint)
	case Array:
		elements := []*Type{cmp.Or(t.Rest, &Type{Kind: Never})}
		for _, field := range t.Fields {
			elements = append(elements, field.Type)
		}
		if element := combine(Union, elements); element.Kind != Never {
			return "list[" + py.Type(element, hint) + "]"
		}
		return "list[Any]"
	case Object:
		if len(t.Fields) == 0 {
			return "dict[str, " + py.Type(cmp.Or(t.Rest, anyType()), hint) + "]"
		}
		return py.typedDict(t, py.names.fresh(hint))
	}
	return cmp.Or(map[Kind]string{Never: "Never", Null: "None", Boolean: "bool", Number: "float", Integer: "int", String: "str"}[t.Kind], "Any")
}

func pythonLiteral(t *Type) string {
	if t.literal == "true" || t.literal == "false" {
		return pascal(t.literal)
	}
	return t.literal
}

func (py *Python) union(members []*Type, hint string) string {
	var literals, others []string
	for _, member := range members {
		if member.Kind == Literal {
			literals = append(literals, pythonLiteral(member))
		} else {
			others = append(others, py.Type(member, hint))
		}
	}
	if len(literals) > 0 {
		others = slices.Insert(others, 0, "Literal["+strings.Join(literals, ", ")+"]")
	}
	return strings.Join(others, " | ")
}

func (py *Python) typedDict(t *Type, name string) string {
	var fields strings.Builder
	for _, field := range t.Fields {
		annotation := py.Type(field.Type, field.Name)
		if field.Optional {
			annotation = "NotRequired[" + annotation + "]"
		}
		if fmt.Fprintf(&fields, "    %s: %s,", Quote(field.Name), annotation); field.doc != "" {
			fields.WriteString("  # " + field.doc)
		}
		fields.WriteByte('\n')
	}
	fmt.Fprintf(&py.dicts, "%[1]s = TypedDict(%[1]q, {\n%[2]s})\n", name, fields.String())
	return name
}

// Definitions declares the named types that were used.
func (py *Python) Definitions() string {
	for i := 0; i < len(py.names.pending); i++ { // writing one may add more
		def := py.names.pending[i]
		if name, body := py.names.name(def), flatten(def.body); body.Kind == Object && len(body.Fields) > 0 {
			py.typedDict(body, name)
		} else {
			alias := py.Type(body, def.name)
			fmt.Fprintf(&py.dicts, "%s = %s\n", name, alias)
		}
	}
	return py.dicts.String()
}

// flatten stands in for an Intersection, which Python lacks: with all its members' properties if each
// is an object written in place, else with any dictionary, or its first member if that is no object.
func flatten(t *Type) *Type {
	if t.Kind != Intersection {
		return t
	}
	if t.Members[0].resolved().Kind != Object {
		return t.Members[0]
	}
	merged, seen := &Type{Kind: Object}, map[string]bool{}
	for _, member := range t.Members {
		if member.Kind != Object {
			return &Type{Kind: Object, Rest: anyType()}
		}
		merged.Rest = cmp.Or(merged.Rest, member.Rest)
		for _, field := range member.Fields {
			if !seen[field.Name] {
				merged.Fields, seen[field.Name] = append(merged.Fields, field), true
			}
		}
	}
	return merged
}
