//go:build peers

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

// pythonValues and pythonFailures are scriptValues and scriptFailures, in Python's terms.
var pythonValues = [][2]string{
	// Forms.
	{"1 + 1", `2`},
	{"n: int = 0\ndef bump():\n    global n\n    n += 1\ntry:\n    bump()\n    return n\nexcept:\n    return 'swallowed'", `1`},
	{"Here it is:\r\n```python\r\nawait t.say(text='a')\r\n```\r\n", `"a"`},
	{"doc = '''\n```python\n1\n```\n'''\n2", `2`},
	{"async def main():\n    return await t.say(text='a')", `"a"`},
	{"import asyncio\nasync def main():\n    print([await t.echo(a=1)][0]['a'])\nif __name__ == '__main__':\n    asyncio.run(main())", `1`},
	{"from __future__ import annotations\nfrom dataclasses import dataclass\nfrom mcpx import tools\n@dataclass\nclass P:\n    x: int\nreturn await tools.t.echo(p=P(1))", `{"p":{"x":1}}`},

	// Calls.
	{`[await tools.t.say(text="a"), await t.say({"text": "b"}), await call("t.say", text="c"), await call("t", "say", {"text": "d"})]`, `["a","b","c","d"]`},
	{`[await t.API_get_user(), await t["list-items"](), await t.list_items(), await t._3d(), await t.delete()]`, `["API-get-user","list-items","list_items","3d","delete"]`},
	{`[list(tools), "echo" in t, "nope" in t]`, `[["t"],true,false]`},
	{`[t.echo(id=i) for i in (1, 2)]`, `[{"id":1},{"id":2}]`},
	{"import asyncio\nawait asyncio.gather(*(t.echo(i=i) for i in range(100))) == [{'i': i} for i in range(100)]", `true`},
	{"import asyncio\ntask = asyncio.create_task(t.say(text='a'))\ntry: await asyncio.wait_for(t.sleep(ms=200), 0.001)\nexcept asyncio.TimeoutError: return await task", `"a"`},
	{"import asyncio\nasync def late():\n    print(await t.say(text='[1]'))\n_ = asyncio.create_task(late())", `[1]`},
	{`await batch([{"tool": "t.say", "args": {"text": "a"}}, {"namespace": "t", "tool": "fail"}, {"tool": "t.say"}])`,
		`[{"ok":true,"result":"a"},{"ok":false,"error":"it went wrong","kind":"tool"}]`},
	{`[text(await read_resource("t", "test://greeting")), text(await get_prompt("t", "greet", who="you"))]`, `["hello","greet you"]`},
	{`slow = t.sleep(ms=20); [search("say")[0]["tool"], "async def say" in describe("t.say"), await slow]`, `["say",true,"awake"]`},

	// Results.
	{`[await t.say(text='{"a":1}'), await t.say(text="[1"), await t.say(text="42"), (await t.echo(a=2)).raw["structuredContent"]]`, `[{"a":1},"[1","42",{"a":2}]`},
	{"try: await t.fail(code=7)\nexcept ToolError as e: return [e.server, e.tool, e.kind, e.message, e.raw['structuredContent']]", `["t","fail","tool","it went wrong",{"code":7}]`},
	{"import datetime\n[await t.echo(id=1234567890123456789), b'\\0\\xff', {1}, float('nan'), datetime.date(2020, 1, 2), 'NaN é😀']", `[{"id":1234567890123456789},"AP8=",[1],null,"2020-01-02","NaN é😀"]`},
	{`len(await t.fill(bytes=8 << 20))`, `8388608`},

	// The platform.
	{"import decimal, hashlib, sqlite3, zlib, asyncio\n[sqlite3.connect(':memory:').execute('select 1').fetchone(), hashlib.md5(b'abc').hexdigest()[:4], await asyncio.to_thread(zlib.crc32, b'')]", `[[1],"9001",0]`},
	{"import os, sys, sysconfig\n[env, dict(os.environ), args, sys.argv[1:], [f for p in sys.path if p.endswith('-packages') for f in os.listdir(p)]]", `[{},{},[],[],[]]`},
	{`await state.set("k", 2**60); await state.set("j", 1); await state.delete("j"); [await state.get("k"), await state.get("j"), await state.keys()]`, `[1152921504606846976,null,["k"]]`},
	{`a = await artifact("x.txt", "héllo"); b = await artifact("shot", await t.image()); [await artifact.read(a["id"]), b["mime"], list(await artifact.bytes(b["id"]))]`,
		`["héllo","image/png",[137,80,78,71,0,255]]`},
	{`[(await artifact("a", {"mimeType": "a/b", "data": "abcd"}))["mime"], len(text({"uri": "u"}))]`, `["application/json",11]`},
}

var pythonFailures = []scriptFailure{
	{"raise ValueError('😀' * 9000)", api.KindScript, 1, "ValueError: 😀"},
	{"a = 1\nb = = 2", api.KindSyntax, 2, "invalid syntax"},
	{"```py\ndef f():\n    raise ValueError('inner')\nawait t.say()\nf()\n```", api.KindScript, 3, "ValueError: inner"},
	{"x = 1\nif x:\n    return 1 / 0", api.KindScript, 3, "ZeroDivisionError"},
	{"\n\nawait t.fail()", api.KindTool, 3, "t.fail failed: it went wrong"},
	{"t.fail()\n1", api.KindTool, 1, "it went wrong"},
	{"import asyncio\nasync def late():\n    raise KeyError('dropped')\n_ = asyncio.create_task(late())", api.KindScript, 3, "dropped"},
	{"await t.sya()", api.KindTool, 1, "t.say("},
	{"await functions.read()", api.KindScript, 1, "meant to be a server"},
	{"await t.say('hello')", api.KindScript, 1, "named arguments"},
	{"r = t.echo(items=[])\nr['items']", api.KindScript, 2, "missing await"},
	{"await t.echo(a=t.count())", api.KindScript, 1, "missing await"},
	{"r = await t.echo(rows=[{'id': 1}])\nr['items']", api.KindScript, 2, "rows"},
	{"def f(): return f()\nf()", api.KindScript, 1, "endless recursion"},
	{"import pip", api.KindScript, 1, "--image"},
	{"await fetch('https://example.com/')", api.KindDenied, 1, "https://example.com"},
	{"raise ToolError('no', 'denied')", api.KindScript, 1, "ToolError: no"},
}

func TestPeerPythonFile(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	script := b.Write("report.py", "\ufeff#!/usr/bin/env python3\r\nlog.warn('careful', n=1)\r\nemit([args, env['K'], await input('data')])\r\nnope\r\n")
	out := b.Run("run", "--output", "structured", "--env", "K=v", "--input", "data="+b.Write("data", "é"), script, "first")
	result := testbed.Decode[api.Result](t, out.Stdout)
	if result.Runtime != "python" || len(result.Logs) != 1 || len(result.Emits) != 1 || string(result.Emits[0]) != `[["first"],"v","é"]` ||
		!strings.HasPrefix(result.Failure.Text(), "report.py:4: NameError") {
		t.Errorf("got %s", out.Stdout)
	}
}

func TestPeerPythonFetch(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/echo", http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("X-Method", r.Method)
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	b := testbed.New(t).Config(testbed.Object{"fetch": testbed.Object{server.URL: testbed.Object{}}})
	got := b.Value(`
a = await fetch(env["URL"] + "/old", method="POST", json={"a": 1})
b = await fetch(env["URL"] + "/echo", method="PUT", body=b"\0\xff")
[a.ok, a.json(), b.headers["x-method"], list(b.content)]`, "--runtime", "python", "--env", "URL="+server.URL)
	if want := `[true,{"a":1},"PUT",[0,255]]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
