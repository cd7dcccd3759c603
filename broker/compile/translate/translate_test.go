package translate_test

import (
	"fmt"
	"strings"
	"testing"

	"modernc.org/quickjs"

	"mcpx.dev/mcpx/broker/compile/translate"
)

// host stands in for a runtime. It has one package, and counts calls of tick.
const host = `
let ticks = 0, outcome = "never settled";
const tick = () => ++ticks;
globalThis.args = ["a", "b"];
globalThis.log = (text) => "logged " + text;
globalThis.git = {status: async () => "clean"};
globalThis.tools = {git};
const load = (name) => { if (name !== "pkg" && name !== "node:pkg") throw new Error("no package " + name); return {default: "D", named: "N"} };
const runtime = {finish: (v) => typeof v === "function" ? v(globalThis.args) : v, require: load, import: async (name) => load(name)};
const start = (script) => script(runtime).then(
	(v) => { outcome = typeof v === "function" ? "a function" : String(JSON.stringify(v)) }, (e) => { outcome = "threw " + e.message });
`

type fataler interface{ Fatalf(string, ...any) }

// run gives the script's value as JSON, and how often it called tick.
func run(t fataler, in translate.Input) (value string, ticks int) {
	out := translate.Script(in)
	if out.Failure != nil {
		t.Fatalf("%s\n%+v", in.Source, *out.Failure)
	}
	vm, err := quickjs.NewVM()
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer vm.Close()
	if _, err := vm.Eval(host+"void start("+out.Code+")", quickjs.EvalGlobal); err != nil {
		t.Fatalf("%v in\n%s", err, out.Code)
	}
	if _, err := vm.ExecutePendingJobs(); err != nil {
		t.Fatalf("%v", err)
	}
	outcome, _ := vm.Eval("outcome", quickjs.EvalGlobal)
	count, _ := vm.Eval("ticks", quickjs.EvalGlobal)
	return fmt.Sprint(outcome), count.(int)
}

func script(source string) translate.Input {
	return translate.Input{Name: "main.ts", Source: strings.ReplaceAll(source, "´", "`"), Modules: true}
}

// In these tables ´ stands for a backtick.
var values = []struct{ source, want string }{
	{``, `undefined`},
	{`// only a comment`, `undefined`},
	{`return 1`, `1`},
	{`1 + 1 // two`, `2`},
	{`"hello"`, `"hello"`},
	{`log(1); "a;" + "b"`, `"a;b"`},
	{"if (!args) return 1\nlog(1)\n'a' +\n  'b' // folded", `"ab"`},
	{`-1`, `-1`},
	{`typeof 1 === "number"`, `true`},
	{`log(1); undefined`, `undefined`},
	{"args.length\n- 1", `1`},
	{"log\n(1)", `"logged 1"`},
	{`"use strict"; 5;;`, `5`},
	{`const x: number = await Promise.resolve(2); x * 2`, `4`},
	{`await tools.git.status()`, `"clean"`},
	{`const x = 1`, `undefined`},
	{`if (args.length) { return "early" } "late"`, `"early"`},
	{`if (!args.length) return; else return 2`, `2`},
	{"return\n5", `undefined`},
	{"return /* a */ /* b\n */ 5", `undefined`},
	{"return /* a **/ 5", `5`},
	{`try { return 1 } catch { return 2 }`, `1`},
	{`for (const a of args) { if (a == "b") return a }`, `"b"`},
	{`do { return } while (false)`, `undefined`},
	{`if (args) 1; else 2`, `undefined`},
	{`outer: for (;;) break outer`, `undefined`},
	{`new Map([[1, 2]]).size`, `1`},
	{`new Set()`, `{}`},
	{`undeclared = 1`, `threw 'undeclared' is not defined`},
	{`const log = 1, args = 2, tools = 3; let git = 4; log + args + tools + git`, `10`},
	{`enum E { A, B }; interface I {}; E.B as number; type T = 1`, `1`},
	{`const é = 1; é`, `1`},

	{`({a: 1})`, `{"a":1}`},
	{`{a: 1}`, `{"a":1}`},
	{`{}`, `{}`},
	{`{"a": 1, b: [2]};  // done`, `{"a":1,"b":[2]}`},
	{`const a = 1, b = 2; {a, b}`, `{"a":1,"b":2}`},
	{"const a = 1\n{\n  list: [\n    {a},\n    {a}\n  ],\n  ...{b: await 2}\n}\n", `{"list":[{"a":1},{"a":1}],"b":2}`},
	{`{ const a = 1; a }`, `undefined`},
	{`{ if (args) { return 3 } }`, `3`},
	{"if (args)\n{ args }", `undefined`},

	{"´a\nb\n  c;\n}\n´", `"a\nb\n  c;\n}\n"`},
	{"const t = ´\n;\n  1;\n${´\n}\n´}´", `undefined`},
	{"´${1}\\${ $ {´ + String.raw´\\´´", "\"1${ $ {\\\\`\""},
	{"args && // why;\n args.length", `2`},
	{"[ /* } ´\n; */ 1, // ' (\n 2]", `[1,2]`},
	{`"a b".split(/ /).length / 2 + "'(".replace(/['(/]/g, "").length`, `1`},
	{`let n = 4; const o = {in: 8}; n++ / 2 + o.in / 2 + (typeof / ´/).length`, `12`},

	{`(args) => args.length`, `2`},
	{`async () => { return await git.status() }`, `"clean"`},
	{`async ([first] = String(1)) => first;`, `"a"`},
	{`x => x[1]`, `"b"`},
	{`(async function () { return 1 })`, `1`},
	{"const n = 2\nasync function (args) { return n }", `2`},
	{`function (a) { return a }`, `["a","b"]`},
	{`(() => () => 1)()`, `a function`},
	{`(function () { return () => 1 })()`, `a function`},
	{`globalThis.later = () => 1`, `a function`},
	{`const f = () => 7; f`, `7`},
	{`async function anything(args) { return args[0] }`, `"a"`},
	{`function fact(n) { return n.length ? fact(3) : n < 2 ? 1 : n * fact(n - 1) }`, `6`},
	{`function two() { return 2 } function go() { return two() }`, `2`},
	{`const N = 3; async function main() { return N }`, `3`},
	{`const main = async () => 3`, `3`},
	{`function a() { return 1 } function b() { return 2 }`, `undefined`},
	{`main(); function main() { return 8 }`, `8`},

	{`export default async function (args) { return args }`, `["a","b"]`},
	{`export default {a: 1}`, `{"a":1}`},
	{`const f = () => 1; export {f as default}; "not this"`, `1`},
	{`export default function main() { return 1 }; log("main() starts")`, `1`},
	{`export async function main() { return 4 }`, `4`},
	{`export const a = 1; await 0; if (a) return {a}; 2`, `{"a":1}`},
	{`import tools, {log, git as g} from "./mcpx-client.ts"; [log(await tools.git.status()), await g.status()]`, `["logged clean","clean"]`},
	{`import * as c from "../../x/mcpx-client.js"; {a: c.log(1), b: c.default === tools}`, `{"a":"logged 1","b":true}`},
	{`import {log} from "./mcpx-client"; function go() { return log(1) }`, `"logged 1"`},
	{`import d, {named} from "pkg"; import * as all from "node:pkg"; return [d, named, all]`, `["D","N",{"default":"D","named":"N"}]`},
	{`import "absent"`, `threw no package absent`},
	{`const name = "pkg"; [await import("pkg"), (await import(name)).named]`, `[{"default":"D","named":"N"},"N"]`},
	{`const name = "pkg"; require("pkg").named + require(name).named`, `"NN"`},
	{`await import("absent").catch(() => "caught")`, `"caught"`},
	{`const require = (x) => x; require(1)`, `1`},
	{`({import(x) { return x }}).import(2)`, `2`},
	{`try { return [import.meta.main, import.meta.url] } finally {}`, `[true,"file:///main.ts"]`},
}

// Each form gives its value however it is wrapped, and whether or not it has to be bundled.
func TestValues(t *testing.T) {
	wrappings := map[string]func(string) string{
		"plain":  func(s string) string { return s },
		"module": func(s string) string { return "import './mcpx-client.ts'; export {};\n" + s },
		"crlf":   func(s string) string { return strings.ReplaceAll("#!/usr/bin/env mcpx\n"+s+"\n", "\n", "\r\n") },
		"chatted": func(s string) string {
			return "Here's ´it´:\n\n´´´ts\n" + s + "\n´´´\nIt prints:\n´´´\n1\n´´´"
		},
	}
	for name, wrap := range wrappings {
		t.Run(name, func(t *testing.T) {
			for _, c := range values {
				if got, _ := run(t, script(wrap(c.source))); got != c.want {
					t.Errorf("%s\ngave %s, want %s", c.source, got, c.want)
				}
			}
		})
	}
}
