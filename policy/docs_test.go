package policy

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"mcpx.dev/mcpx/limits"
)

func publishedSchema(t *testing.T) *jsonschema.Schema {
	var schema jsonschema.Schema
	if err := json.Unmarshal(must(os.ReadFile("../docs/policy.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

func TestTheSchemaHasTheLoadersKeys(t *testing.T) {
	schema := publishedSchema(t)
	for described, read := range map[*jsonschema.Schema]fields{
		schema:                      new(file).fields(nil),
		schema.Defs["rule"]:         new(rule).fields(nil),
		schema.Properties["quotas"]: new(file).quotaFields(nil),
		schema.Properties["limits"]: amounts(nil, limits.Set{}, limits.Keys),
		schema.Defs["allowance"]:    amounts(nil, limits.Allowance{}, limits.QuotaNames),
	} {
		if got, want := slices.Sorted(maps.Keys(described.Properties)), slices.Sorted(maps.Keys(read)); !slices.Equal(got, want) {
			t.Errorf("the schema has %v, and the loader %v", got, want)
		}
	}
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	schema := must(publishedSchema(t).Resolve(nil))
	texts := []string{manual}
	for _, path := range must(filepath.Glob("../docs/examples/policy/*.cases.yaml")) {
		texts = append(texts, string(must(os.ReadFile(strings.Replace(path, ".cases", "", 1)))))
	}
	for template, values := range map[string][]string{
		"version: ?":                             {"1", "2"},
		"default: ?":                             {"allow", "ask", "deny", "block", ""},
		"limits: ?":                              {"", "{cpu: 1m30s}", "{cpu: 5}", "{cpu: 0}", "{cpu: soon}", "{memory: 1.5GB}", "{memory: 1TB}", "{calls: 0}", "{concurrency: 0}", "{cpus: 1}"},
		"quotas: ?":                              {"{queued: 0}", "{runs: 0}", "{host: {disk: 1G}}", "{groups: {ci: {runs: 1}}}", "{groups: {ci: {host: {}}}}"},
		"backends: ?":                            {"[native, runc, crun, runsc, docker, containerd, kubernetes]", "runsc", "[]", "[vm]"},
		"runtimes: ?":                            {"[quickjs, bun, deno, node, python]", "[ruby]"},
		"labelScope: ?":                          {"session", "principal", "host"},
		"requireConfine: ?":                      {"true", "sometimes"},
		"admins: ?":                              {"root", `["user:a", "group:b", "uid:0"]`, `["team:a"]`, `["user:"]`},
		"vars: ?":                                {"{a: 1, b: true, c: x}", "{a: [1]}"},
		"rules: [{effect: allow, tools: ?}]":     {`"*"`, "[a.b]", "git", "[]", `"a.b,a.c"`},
		"rules: [{tools: a.b, ?}]":               {"name: x", "max: 1", "max: 0", "label: [a, b]", "label: a@b", "effect: allow, when: true", `effect: allow, when: ""`},
		"rules: [{tools: a.b, effect: deny, ?}]": {"reason: Never.", "max: 1", "label: a", "approvers: a"},
		"rules: [{tools: a.b, approvers: a, effect: ? }]": {"ask", "allow"},
	} {
		for _, value := range values {
			texts = append(texts, strings.Replace(template, "?", value, 1))
		}
	}
	for _, text := range texts {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, loaded := Alone([]File{{Name: "p.yaml", Text: []byte(text)}}, nil)
		if validated := schema.Validate(document); (validated == nil) != (loaded == nil) {
			t.Errorf("%s: the schema says %v, and the loader %v", text, validated, loaded)
		}
	}
}

func TestCases(t *testing.T) {
	p := layered(`rules: [{name: big, tools: a.b, when: 'args.n == [9007199254740993, "1", true, null, {"k": "2026-01-31"}]', effect: deny}]`)
	outcomes := must(must(ParseCases(File{Name: "c.yaml", Text: []byte(`cases:
- {tool: a.b, args: {n: [9007199254740993, "1", True, ~, {k: 2026-01-31}]}, expect: deny, rule: big}
- {tool: a.b, args: {n: []}, expect: deny}
- {tool: a.b, expect: deny, rule: other}`)})).Run(t.Context(), p))
	for i, want := range []string{"", "expected deny, got allow", "expected deny by rule other, got deny by rule big"} {
		if got := outcomes[i].Failure; !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", outcomes[i].Place, got, want)
		}
	}
	for _, text := range []string{"cases: []", "cases: [{tool: a.b}]", "cases: [{tool: a.b, expect: deny, args: 1}]", "cases: [{tool: a.b, expect: deny, args: &a {x: *a, y: *a}}]"} {
		if _, err := ParseCases(File{Name: "c.yaml", Text: []byte(text)}); err == nil {
			t.Errorf("%s parsed", text)
		}
	}
}

func TestCasesStopWhenNobodyWaitsForThem(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	cases := must(ParseCases(File{Name: "cases", Text: []byte("cases: [{tool: a.b, expect: allow}]")}))
	if _, err := cases.Run(ctx, must(Alone(nil, nil))); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
