//go:build peers

package catalog

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/images/script"
	"mcpx.dev/mcpx/isolate/testkit"
)

func TestPeerCompilersAcceptTypesOfAwkwardTools(t *testing.T) {
	w := newWorld(t)
	tools := named("API-get-user", "3d", "delete", "then", "new", "list-items", "list_items", "a-b", "a.b", "constructor", "__proto__", "", "x\u2028\"*/\n", "pass", "$")
	for name, schema := range map[string]string{
		"tree":    `{"properties":{"root":{"$ref":"#/definitions/a~1b"}},"definitions":{"a/b":{"properties":{"n":{"type":"number"},"kids":{"items":{"$ref":"#/definitions/a~1b"}}}}}}`,
		"json":    `{"additionalProperties":{"$ref":"#/$defs/Promise"},"$defs":{"Promise":{"anyOf":[{"type":"string"},{"items":{"$ref":"#/$defs/Promise"}},{"additionalProperties":{"$ref":"#/$defs/Promise"}},{"prefixItems":[{"$ref":"#/$defs/Promise"}],"items":{"$ref":"#/$defs/Promise"}}]}}}`,
		"cycle":   `{"$ref":"#/$defs/a","$defs":{"a":{"allOf":[{"$ref":"#/$defs/b"},{"type":"string"}]},"b":{"anyOf":[{"$ref":"#/$defs/a"},{"$ref":"#"}]}}}`,
		"comment": `{"properties":{"*/":{"description":"*/ \\ \"\"\" \u2028 x","default":"*/","enum":["\u2028","\ud800",-1e400,{"a":1}]}}}`,
		"mixed":   `{"properties":{"list":{"items":{"type":["number","boolean"]}},"from":false},"patternProperties":{"x":{"type":"null"}}}`,
		"scalar":  `{"type":"string"}`,
		"broken":  `[7]`,
	} {
		tools = append(tools, api.Tool{Name: name, Description: "ends */ in \\", InputSchema: json.RawMessage(schema), OutputSchema: json.RawMessage(schema)})
	}
	names := []string{"s", "fetch", "history", "Tool", "1-st", "string"}
	for _, name := range names {
		w.add(name, tools...).Prelude = "a\u2028b\rc"
	}
	w.add("down").Unusable = errors.New("no\n*/ luck")

	typeScript, _ := w.Types(t.Context(), names, TypeScript)
	python, _ := w.Types(t.Context(), names, Python)
	dir := t.TempDir()
	for name, text := range map[string]string{"client.ts": w.Client(t.Context(), script.Declarations), "types.d.ts": typeScript, "stubs.py": python, "use.ts": `
import "./client.ts";
await s.tree({root: {kids: [{kids: [{n: 1}]}]}});
// @ts-expect-error deep in a recursive type
await s.tree({root: {kids: [{kids: [{n: "1"}]}]}});
await s.mixed({list: [1, true]});
// @ts-expect-error neither a number nor a boolean
await s.mixed({list: ["1"]});
for (const tool of [s.API_get_user, s["API-get-user"], s._3d, s.delete_, s.delete, s["list-items"], s.list_items, tools.fetch["a.b"], _1_st.then]) await tool({id: ""});
// @ts-expect-error it could mean two tools
s.a_b;
await down.anything();
`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, check := range [][]string{
		{"tsc", "--strict", "--noEmit", "--allowImportingTsExtensions", "use.ts"}, {"tsc", "--strict", "--noEmit", "types.d.ts"}, {"python3", "-W", "error", "-m", "py_compile", "stubs.py"},
	} {
		cmd := exec.Command(testkit.Peer(t, check[0]), check[1:]...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %v\n%.3000s", check, err, out)
		}
	}
}
