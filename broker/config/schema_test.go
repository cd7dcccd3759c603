package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpx.dev/mcpx/broker/config/jsonc"
)

// judges returns the published schema, and a function that has both it and the loader judge a config.
func judges(t *testing.T) (*jsonschema.Schema, func(content string) (schemaErr, loaderErr error)) {
	text, err := os.ReadFile("../../docs/config.schema.json")
	must(t, err)
	var schema jsonschema.Schema
	must(t, json.Unmarshal(text, &schema))
	resolved, err := schema.Resolve(nil)
	must(t, err)
	return &schema, func(content string) (error, error) {
		doc, err := jsonc.Parse("/config.json", []byte(content))
		must(t, err)
		var value any
		must(t, json.Unmarshal(doc.Root().JSON(), &value))
		return resolved.Validate(value), Validate(doc)
	}
}

func TestSchemaAndLoaderKnowTheSameKeys(t *testing.T) {
	schema, judge := judges(t)
	keys := func(name string) []string { return slices.Sorted(maps.Keys(schema.Defs[name].Properties)) }
	equal(t, keys("settings"), slices.Sorted(slices.Values(append([]string{"namespace"}, poolKeys...))))
	equal(t, keys("credential"), slices.Sorted(slices.Values(authKeys)))
	equal(t, fmt.Sprint(schema.Defs["settings"].Properties["scope"].AnyOf[0].Enum), fmt.Sprint(scopes))
	equal(t, fmt.Sprint(schema.Defs["credential"].Properties["type"].AnyOf[0].Enum), fmt.Sprint(authTypes))

	// Unknown keys of a server are tolerated, so one that is read shows by refusing a wrong value.
	for _, key := range keys("server") {
		read := slices.ContainsFunc([]string{"url", "command", "image", "openapi", "program"}, func(kind string) bool {
			entry, _ := json.Marshal(map[string]any{kind: "http://h", key: [][]int{{}}})
			_, err := judge(`{"servers": {"a": ` + string(entry) + `}}`)
			return err != nil && !strings.Contains(err.Error(), "exactly one")
		})
		if !read {
			t.Errorf("the loader does not read %q", key)
		}
	}
}

func TestSchemaAndLoaderAgree(t *testing.T) {
	_, judge := judges(t)
	for content, valid := range map[string]bool{
		`{"inputs": [], "servers": {"a": {"command": "a", "args": [1], "autoApprove": [], "mcpx": {"max": "${N}", "memory": "1G"}}}}`: true,
		`{"fetch": {"https://h:8/": {"auth": [{"users": ["u"], "type": "bearer", "token": "t"}, {"type": "none"}]}}}`:                 true,
		`{"servers": {"a": {"command": "a", "mcpx": {"max": 0}}}}`:                                                                    false,
		`{"servers": {"a": {"command": "a", "mcpx": {"sharing": "some"}}}}`:                                                           false,
		`{"servers": {"a": {"url": "http://h", "auth": {"token": "t"}}}}`:                                                             false,
		`{"pool": {"namespace": "a"}}`:       false,
		`{"fetch": {"https://*.h": {}}}`:     false,
		`{"fetch": {"http://h": {"to": 1}}}`: false,
		`{"mcpServers": []}`:                 false,
	} {
		if schemaErr, loaderErr := judge(content); (schemaErr == nil) != valid || (loaderErr == nil) != valid {
			t.Errorf("%s\nschema: %v\nloader: %v", content, schemaErr, loaderErr)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	_, judge := judges(t)
	for _, page := range []string{"config.md", "credentials.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		must(t, err)
		examples := regexp.MustCompile("(?s)```jsonc\n(.*?)```").FindAllSubmatch(text, -1)
		equal(t, len(examples) > 0, true)
		for _, example := range examples {
			if schemaErr, loaderErr := judge(string(example[1])); schemaErr != nil || loaderErr != nil {
				t.Errorf("%s: %v, %v", page, schemaErr, loaderErr)
			}
		}
	}
}
