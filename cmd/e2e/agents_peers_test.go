//go:build peers

package e2e

import (
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// fiveServers are only listed, so no browser starts.
func fiveServers(t *testing.T) *testbed.Bed {
	b := testbed.New(t)
	return b.Servers(testbed.Object{
		"everything": testbed.Object{"command": testkit.Peer(t, "mcp-server-everything")},
		"files":      testbed.Object{"command": testkit.Peer(t, "mcp-server-filesystem"), "args": []string{b.Project}},
		"memory":     testbed.Object{"command": testkit.Peer(t, "mcp-server-memory")},
		"playwright": testbed.Object{"command": testkit.Peer(t, "playwright-mcp")},
		"chrome": testbed.Object{
			"command": testkit.Peer(t, "chrome-devtools-mcp"), "args": []string{"--no-usage-statistics", "--no-performance-crux"},
			"env": testbed.Object{"CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1"},
		},
	})
}

func TestPeerDiscoveryOfFiveRealServers(t *testing.T) {
	t.Parallel()
	b := fiveServers(t)
	for _, name := range []string{"everything", "files", "memory", "playwright", "chrome"} {
		b.Must("ls", name) // waits however loaded the machine is
	}

	b.Write("mcpx-client.ts", b.Must("client"))
	b.Write("script.ts", `import imported, {log as importedLog} from "./mcpx-client.ts";
const read = await files.read_text_file({path: "a", head: 2});
const content: string = read.content, blocks: number = read.raw.content.length;
await tools.everything["get-sum"]({a: 1, b: 2});
await imported.everything.get_sum.raw({a: 1, b: 2});
await chrome.navigate_page({pageId: 1, type: "url", url: "about:blank"});
await playwright.browser_close();
const names: string[] = (await memory.read_graph()).entities.map((entity) => entity.name);
try { await state.set("k", text(await call("a.b"))); } catch (error) { if (error instanceof ToolError) importedLog.warn(error.kind); }
// @ts-expect-error a required argument is missing
await files.read_text_file({});
// @ts-expect-error a misspelt argument
await files.read_text_file({path: "a", haed: 2});
// @ts-expect-error the wrong type
await everything.get_sum({a: "1", b: 2});
// @ts-expect-error not in the enum
await chrome.navigate_page({pageId: 1, type: "sideways"});
// @ts-expect-error no such tool
await playwright.browser_fly();
// @ts-expect-error no such field in the result
(await memory.read_graph()).nodes;
// @ts-expect-error a missing await
files.read_text_file({path: "a"}).content;
`)
	b.Write("types.d.ts", b.Must("types", "everything", "files", "memory", "playwright", "chrome"))
	for _, file := range []string{"script.ts", "types.d.ts"} {
		tsc := exec.Command(testkit.Peer(t, "tsc"), "--strict", "--noEmit", "--allowImportingTsExtensions", file)
		tsc.Dir = b.Project
		if out, err := tsc.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", file, err, out)
		}
	}

	a := serveConnect(t, b, "stdio", serveOld, nil)
	tools, err := a.ListTools(t.Context(), nil)
	list, _ := json.Marshal(tools)
	if err != nil || len(tools.Tools) != 9 || len(list) >= 4000 {
		t.Errorf("the tool list is %d bytes: %v", len(list), err)
	}
	for query, tool := range map[string]string{
		"take a screenshot": "chrome.take_screenshot", "edit lines of a file": "files.edit_file", "sum of two numbers": "everything.get_sum",
		"create entity": "memory.create_entities", "playwright navigate to url": "playwright.browser_navigate",
	} {
		found := a.want("search", testbed.Object{"query": query}, tool+"(")
		total := len(list) + len(a.InitializeResult().Instructions) + len(found) + len(a.want("types", testbed.Object{"namespaces": []string{tool}}, "Promise<"))
		if t.Logf("%s: %d bytes, %d of them the tool list", query, total, len(list)); total >= 10_000 || !strings.HasPrefix(found, tool+"(") {
			t.Errorf("%q found:\n%s", query, found)
		}
	}
	a.want("types", `{"namespaces":["chrome"]}`, "too long", "chrome.click(", "chrome.wait_for(")
}

// mcpOnLoopback gives a URL for the broker's /mcp, for clients that cannot use its socket.
func mcpOnLoopback(t *testing.T, b *testbed.Bed) string {
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: b.HTTP().Transport, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "mcpx" },
	})
	t.Cleanup(proxy.Close)
	return proxy.URL + "/mcp"
}

func TestPeerTypeScriptClientDrivesServe(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	b.Write(b.Home+"/.config/mcpx/policy.yaml", "version: 1\nrules: [{name: careful, tools: [t.say], effect: ask}]")
	if err := os.Symlink(filepath.Dir(filepath.Dir(testkit.Package(t, "@modelcontextprotocol/client"))), filepath.Join(b.Project, "node_modules")); err != nil {
		t.Fatal(err)
	}
	node := exec.Command(testkit.Peer(t, "node"), b.Write("drive.mjs", `
import assert from "node:assert/strict";
import {Client, StreamableHTTPClientTransport} from "@modelcontextprotocol/client";
import {StdioClientTransport} from "@modelcontextprotocol/client/stdio";
import {Client as V1Client} from "@modelcontextprotocol/sdk/client/index.js";
import {StdioClientTransport as V1Stdio} from "@modelcontextprotocol/sdk/client/stdio.js";
import {StreamableHTTPClientTransport as V1HTTP} from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {ElicitRequestSchema} from "@modelcontextprotocol/sdk/types.js";

const stdio = {command: "mcpx", args: ["serve"], env: process.env}, url = new URL(process.argv[2]);
const me = {name: "test", version: "1"}, capabilities = {elicitation: {}};
const ways = [V1Stdio, V1HTTP].map((T) => [new V1Client(me, {capabilities}), new T(T === V1Stdio ? stdio : url), ElicitRequestSchema]);
for (const mode of ["legacy", {pin: "2026-07-28"}])
  for (const transport of [new StdioClientTransport(stdio), new StreamableHTTPClientTransport(url)])
    ways.push([new Client(me, {capabilities, versionNegotiation: {mode}}), transport, "elicitation/create"]);

for (const [client, transport, elicit] of ways) {
  client.setRequestHandler(elicit, ({params}) => ({action: "accept", content: params.requestedSchema.properties.approve ? {approve: true} : {name: "Ann"}}));
  await client.connect(transport);
  assert.match(client.getInstructions(), /mcpx_exec/);
  assert.equal((await client.listTools()).tools.length, 9);
  const call = (name, args) => client.callTool({name, arguments: args});
  assert.match((await call("mcpx_search", {query: "say"})).content[0].text, /^t\.say\(/);
  assert.equal((await call("mcpx_exec", {source: "t.say({text: (await t.interview()).content.name})"})).content[0].text, "Ann");
  assert.equal((await call("mcpx_call", {namespace: "t", tool: "image"})).content[1].type, "image");
  assert.equal((await call("mcpx_exec", {source: "t.fail()"})).isError, true);
  await client.close();
}
console.log(ways.length, "ways");
`), mcpOnLoopback(t, b))
	node.Dir, node.Env = b.Project, b.Env
	if out := b.Start(node)(); out.Stdout != "6 ways\n" || out.Code != 0 {
		t.Errorf("%+v", out)
	}
}

// docs/agents.md says why the other scenarios do not apply.
func TestPeerServerConformance(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	url := mcpOnLoopback(t, b)
	for _, run := range []struct{ version, scenarios string }{
		{serveOld, "server-initialize server-session-lifecycle ping tools-list resources-list prompts-list server-sse-multiple-streams dns-rebinding-protection"},
		{serveStateless, "server-stateless tools-list resources-list prompts-list server-sse-multiple-streams dns-rebinding-protection sep-2164-resource-not-found " +
			"caching http-header-validation input-required-result-unsupported-methods"},
	} {
		for scenario := range strings.FieldsSeq(run.scenarios) {
			dir := t.TempDir()
			// Its exit code counts checks that it could not make as failures, so the checks are read instead.
			out, _ := exec.Command(testkit.Peer(t, "conformance"), "server", "--url", url, "--spec-version", run.version, "--scenario", scenario, "-o", dir).CombinedOutput()
			files, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
			if len(files) != 1 {
				t.Fatalf("%s: %s", scenario, out)
			}
			report, _ := os.ReadFile(files[0])
			passed := 0
			for _, check := range testbed.Decode[[]struct{ ID, Status, ErrorMessage string }](t, string(report)) {
				if check.Status == "SUCCESS" {
					passed++
				} else if check.Status == "FAILURE" && !strings.HasPrefix(check.ErrorMessage, "Not testable: server does not list the diagnostic tool") {
					t.Errorf("%s in %s: %+v", scenario, run.version, check)
				}
			}
			if passed < 2 { // one check, of the messages' schemas, passes by itself
				t.Errorf("%s in %s: %s", scenario, run.version, out)
			}
		}
	}
}
