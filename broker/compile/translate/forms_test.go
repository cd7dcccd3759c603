package translate_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	esbuild "github.com/evanw/esbuild/pkg/api"
	"pgregory.net/rapid"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/compile/translate"
)

func TestNothingIsCalledTwiceOrUnasked(t *testing.T) {
	for _, c := range []struct {
		source, export string
		ticks          int
	}{
		{`function main() { tick() }; main()`, "", 1},
		{`async function main() { tick() }; main().catch(log); const x = 1`, "", 1},
		{`function main() { tick() }; const result = main()`, "", 1},
		{`const main = () => tick(), result = main()`, "", 1},
		{`export default function main() { tick() }; Promise.resolve().then(main)`, "", 1},
		{`function each() { tick() }; function go() { [1].map(each) }`, "", 1},
		{"´´´js tick()´´´", "", 1},
		{`const main = () => tick(); main(); main`, "", 1},
		{`export default function main() { tick() }; await main()`, "", 1},
		{`const main = async () => { tick() }; function go() { main() }; go(); export default main`, "", 1},
		{`export default function main() { tick() }; if (import.meta.main) main()`, "", 1},
		{`export function f() { tick() }; if (import.meta.main) f()`, "f", 1},
		{`export function f() { tick() }; f()`, "f", 1},
		{`export const f = () => tick(); export default () => { tick(); tick() }`, "f", 1},
		{`function f() { tick() }; function g() {}`, "f", 1},
		{`const work = log(1); function leftover() { tick() }`, "", 0},
		{`log(1); function main() { tick() }`, "", 0},
		{"/*\n´´´js\ntick()\n´´´\n*/", "", 0},
		{"const page = ´\n~~~js\ntick()\n~~~\n´", "", 0},
	} {
		in := script(c.source)
		in.Export = c.export
		if _, ticks := run(t, in); ticks != c.ticks {
			t.Errorf("%s\nran %d times, want %d", c.source, ticks, c.ticks)
		}
	}
}

func TestFailuresNameThePlaceAndTheFix(t *testing.T) {
	for _, c := range []struct{ source, export, want string }{
		{"const a = 1\nconst b = ;", "", `main.ts:2: unexpected ";" | look near: const b = ;`},
		{"1 }\nfunction escaped() {", "", `main.ts:1: unexpected "}" | look near: 1 }`},
		{"if (1) {\n", "", `main.ts:2: unexpected end of file | look for a bracket`},
		{"Sure:\n´´´js\n\nfunction f() { await 1 }\n´´´", "", `main.ts:4: "await" can only be used inside an "async" function | put async`},
		{"´´´js\n1\n´´´\n´´´ts\n2\n´´´", "", `main.ts:4: there are 2 code blocks`},
		{"´´´js\nfirst()", "", `main.ts:1: the code block is never closed`},
		{"´´´python\nprint(1)\n´´´", "", `main.ts:1: the code block is marked "python"`},
		{"\nimport fs from 'node:fs'; fs", "", `main.ts:2: the embedded runtime cannot import "node:fs" | use the globals, such as tools, or run the script with --runtime node`},
		{"import x from '../x.json'; x", "", `main.ts:1: "../x.json" is outside the directory`},
		{"import './gone.js'", "", `main.ts:1: cannot find "./gone.js" | looked for gone.js, gone.ts`},
		{"import './bad.ts'", "", `bad.ts:2: unexpected ")"`},
		{"import {b} from './good.ts'; b", "", `main.ts:1: no matching export in "good.ts" for import "b"`},
		{"export const a = 1, b = 2", "c", `main.ts:0: the script does not export "c" | it exports a, b`},
	} {
		in := script(c.source)
		in.Export, in.Modules, in.Absent = c.export, false, []string{"gone.js", "gone.ts"}
		in.Files = map[string]string{"bad.ts": "\n)", "good.ts": "export const a = 1"}
		f := translate.Script(in).Failure
		if f == nil {
			t.Errorf("%s\ncompiled", c.source)
		} else if got := fmt.Sprintf("%s:%d: %s | %s", f.File, f.Line, f.Message, f.Hint); f.Kind != api.KindSyntax || !strings.HasPrefix(got, c.want) {
			t.Errorf("%s\n got %s\nwant %s", c.source, got, c.want)
		}
	}
}

func TestAnyFormAfterAnyStatementsGivesOneValue(t *testing.T) {
	statements := rapid.SampledFrom([]string{
		"await 0", "var t = ´\n}\n  x;\n${´{´}´", `var r = / \/[/}'"]/`, "if (!args) return", "for (;;) break", "log('}', // );\n 1)",
		"{ let inner = 1 }", "type T = {a: 1}", "import './mcpx-client.ts'", "var q = args.length / 2 / 1", "args && /* ; */\n args",
	})
	forms := rapid.SampledFrom([]string{
		"return %s", "%s", "async () => %s", "function () { return %s }", "export default () => %s", "export default %s",
		"function go() { return %s }\ngo()", "if (args) { return %s }",
	})
	rapid.Check(t, func(t *rapid.T) {
		n := strconv.Itoa(rapid.IntRange(0, 99).Draw(t, "value"))
		lines := append(rapid.SliceOfN(statements, 0, 5).Draw(t, "before"), fmt.Sprintf(forms.Draw(t, "form"), "tick() * "+n))
		source := strings.Join(lines, rapid.SampledFrom([]string{";\n", ";\r\n", "; "}).Draw(t, "separator"))
		if value, ticks := run(t, script(source)); value != n || ticks != 1 {
			t.Fatalf("%s\ngave %s after %d calls", source, value, ticks)
		}
	})
}

func FuzzScript(f *testing.F) {
	for _, c := range values {
		f.Add(script(c.source).Source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		out := translate.Script(translate.Input{Name: "main.ts", Source: strings.ToValidUTF8(source, "")})
		if out.Failure != nil {
			return
		}
		if errors := esbuild.Transform("["+out.Code+"]", esbuild.TransformOptions{}).Errors; len(errors) > 0 {
			t.Fatalf("%s in\n%s", errors[0].Text, out.Code)
		}
	})
}
