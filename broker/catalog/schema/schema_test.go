package schema

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func typeScript(schema string) string {
	ts := NewTypeScript("ns")
	return strings.TrimSpace(ts.Type(Parse([]byte(schema)), "") + "\n" + ts.Definitions())
}

var typeScriptCases = []struct{ name, schema, want string }{
	{"array of a union", `{"type":"array","items":{"type":["number","boolean"]}}`, `(number | boolean)[]`},
	{"order and optionality", `{"properties":{"z":{"type":"integer"},"a-b":{"type":"string"}},"required":["z"]}`, `{z: number, "a-b"?: string}`},
	{"enum", `{"type":"string","enum":["a\"b",1,null,true,"a\"b"]}`, `"a\"b" | 1 | null | true`},
	{"big constant", `{"const":12345678901234567890}`, `12345678901234567890`},
	{"nullable", `{"type":"string","nullable":true}`, `string | null`},
	{"map", `{"type":"object","additionalProperties":{"type":"number"}}`, `{[key: string]: number}`},
	{"free object", `{"type":"object"}`, `{[key: string]: any}`},
	{"properties and more", `{"properties":{"a":{"type":"string"}},"additionalProperties":{"type":"number"}}`, `{a?: string, [key: string]: any}`},
	{"tuple", `{"prefixItems":[{"type":"string"},{"type":["null","number"]}],"minItems":1,"items":false}`, `[string, (null | number)?]`},
	{"old tuple", `{"type":"array","items":[{"type":"string"}],"minItems":1}`, `[string, ...any[]]`},
	{"choice of objects", `{"type":"object","oneOf":[{"properties":{"a":true}},{"properties":{"b":false}}]}`, `{a?: any} | {b?: never}`},
	{"one of two required", `{"properties":{"a":{"type":"string"}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`, `{a?: string} & ({a: any} | {b: any})`},
	{"constraints only", `{"type":"string","anyOf":[{"minLength":1},{"maxLength":0}]}`, `string`},
	{"comment end", `{"properties":{"a":{"description":"x */ y\nz","default":"*/"}}}`, "{\n  /** x *\\/ y z @default \"*\\/\" */\n  a?: any;\n}"},
	{"recursion", `{"$ref":"#/$defs/node","$defs":{"node":{"properties":{"next":{"$ref":"#/$defs/node"}}}}}`, "ns_Node\ntype ns_Node = {next?: ns_Node};"},
	{"recursive root", `{"items":{"$ref":"#"}}`, "ns_Root[]\ntype ns_Root = ns_Root[];"},
	{"escaped pointer", `{"anyOf":[{"$ref":"#/definitions/a~1b"},{"$ref":"#/definitions/a%20b"}],"definitions":{"a/b":{"type":"string"},"a b":{"type":"null"}}}`,
		"ns_AB | ns_AB_2\ntype ns_AB = string;\ntype ns_AB_2 = null;"},
	{"name for itself", `{"$ref":"#/$defs/a","$defs":{"a":{"$ref":"#/$defs/b"},"b":{"$ref":"#/$defs/a"}}}`, "ns_A\ntype ns_A = ns_B;\ntype ns_B = any;"},
	{"dangling and remote", `{"properties":{"a":{"$ref":"#/nowhere"},"b":{"$ref":"other.json"}}}`, `{a?: any, b?: any}`},
	{"repeated key", `{"properties":{"a":{"type":"null"},"a":{"type":"string"}}}`, `{a?: string}`},
	{"keywords of the wrong type", `{"type":7,"properties":[1],"required":true,"enum":{}}`, `{[key: string]: any}`},
	{"not JSON", `{"type":`, `any`},
	{"absent", ``, `any`},
}

func TestTypeScript(t *testing.T) {
	for _, c := range typeScriptCases {
		if got := typeScript(c.schema); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestToolsShareEqualDefinitions(t *testing.T) {
	ts := NewTypeScript("ns")
	var names []string
	for i, kind := range []string{"string", "string", "number"} {
		schema := fmt.Sprintf(`{"title":"%d","$ref":"#/$defs/id","$defs":{"id":{"type":%q}}}`, i, kind)
		names = append(names, ts.Type(Parse([]byte(schema)), ""))
	}
	if want := []string{"ns_Id", "ns_Id", "ns_Id_2"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestHostileSchemasStaySmall(t *testing.T) {
	doubling := func(format string) string {
		var defs []string
		for i := range 200 {
			defs = append(defs, fmt.Sprintf(`"d%d":`+format, i, fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1), fmt.Sprintf(`{"items":{"$ref":"#/$defs/d%d"}}`, i+1)))
		}
		return `{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `}}`
	}
	for name, schema := range map[string]string{
		"doubling objects": doubling(`{"properties":{"a":%s,"b":%s}}`),
		"doubling unions":  doubling(`{"anyOf":[%s,%s]}`),
		"doubling tuples":  doubling(`{"prefixItems":[%s,%s]}`),
		"deep":             strings.Repeat(`{"type":["array","array"],"items":`, 5000) + "true" + strings.Repeat("}", 5000),
		"too deep":         strings.Repeat("[", 500_000),
		"too long":         `{"enum":["` + strings.Repeat("x", maxSchemaBytes) + `"]}`,
	} {
		parsed := Parse([]byte(schema))
		parsed.Properties()
		if full, brief := typeScript(schema), parsed.Brief(200); len(full) > len(schema) || len(brief) > 1000 {
			t.Errorf("%s: %d bytes became %d, and %d in brief", name, len(schema), len(full), len(brief))
		}
	}
}

func TestBrief(t *testing.T) {
	nested := `{"properties":{"opt":{"properties":{"deep":{"type":"string"}}},"b":{"type":"null"},"id":{"type":"string"}},"required":["id"]}`
	for _, c := range []struct {
		schema string
		limit  int
		want   string
	}{
		{nested, 100, `{opt?: {deep?: string}, b?: null, id: string}`},
		{nested, 40, `{id: string, opt?: {…}, b?: null}`},
		{`{"properties":{"body":{"properties":{"labels":{"type":"string"},"title":{"type":"string"}},"required":["title"]}}}`, 35, `{body?: {title: string, …}}`},
		{nested, 10, `{id: string, …}`},
		{`{"enum":[1,2,3,4,5,6,7,8,9,10]}`, 100, `1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | …`},
		{`{"$ref":"#/$defs/v","$defs":{"v":{"anyOf":[{"type":"string"},{"items":{"$ref":"#/$defs/v"}}]}}}`, 100, `string | …[]`},
	} {
		if got := Parse([]byte(c.schema)).Brief(c.limit); got != c.want {
			t.Errorf("within %d: got %s, want %s", c.limit, got, c.want)
		}
	}
}

func TestProperties(t *testing.T) {
	names := Parse([]byte(`{"properties":{"b":{}},"allOf":[{"$ref":"#/$defs/x"}],"$defs":{"x":{"properties":{"a":{},"b":{}}}}}`)).Properties()
	if !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("got %v", names)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range typeScriptCases {
		f.Add(c.schema)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		parsed := Parse([]byte(schema))
		parsed.Properties()
		if brief := parsed.Brief(100); strings.ContainsAny(brief, "\r\n\u2028") || !utf8.ValidString(typeScript(schema)) {
			t.Errorf("not one line of text: %q", brief)
		}
		Merge(Shape([]byte(schema)), Shape([]byte(`[{"a":1}]`))).Brief(100)
	})
}
