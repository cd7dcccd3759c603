package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"modernc.org/quickjs"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/isolate/testkit"
)

func helperProgram(t testing.TB) string {
	return testkit.Program(t, "broker/compile/testdata/compile-helper")
}

func newCompiler(t testing.TB) *Compiler {
	c := New(helperProgram(t))
	t.Cleanup(c.Close)
	return c
}

func mustCompile(t testing.TB, c *Compiler, req Request) *Program {
	t.Helper()
	program, err := c.Compile(t.Context(), "alice", req)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// settle runs a program, and gives its value or the stack of what it threw.
func settle(t *testing.T, program *Program) string {
	t.Helper()
	vm, err := quickjs.NewVM()
	if err != nil {
		t.Fatal(err)
	}
	defer vm.Close()
	_, err = vm.Eval(program.Code+"({finish: (f) => f()}).then((v) => globalThis.out = String(v), (e) => globalThis.out = e.stack), 0", quickjs.EvalGlobal)
	if err == nil {
		_, err = vm.ExecutePendingJobs()
	}
	if err != nil {
		t.Fatal(err)
	}
	out, _ := vm.Eval("out", quickjs.EvalGlobal)
	return fmt.Sprint(out)
}

func TestErrorsPointAtTheAuthorsLine(t *testing.T) {
	c := newCompiler(t)
	files := map[string]string{"lib/é x.ts": "type T = 1\n\nexport const fail = () =>\n  null.x"}
	for source, want := range map[string]string{
		"null.x": "script.ts:1",
		"interface A {\n}\n\nconst a = [1,\n 2].length +\n  null.x\na":              "script.ts:6",
		"\uFEFF#!/bin/mcpx\r\n\r\nawait 1\r\nnull.x\r\n":                            "script.ts:4",
		"Try this:\n\n```js\nconst t = `\n`\nasync () => {\n\n  null.x }\n```":      "script.ts:8",
		"export {}\n\nif (1) return [1,\n null.x]":                                  "script.ts:4",
		"import './mcpx-client.ts'\n\n{\n a: 1,\n b: null.x }":                      "script.ts:5",
		"import {fail} from './lib/é x'\nexport default function () { fail() }\n\n": "lib/é x.ts:4",
	} {
		program := mustCompile(t, c, Request{Source: source, Files: files})
		stack := settle(t, program)
		var line, column int
		if _, place, _ := strings.Cut(stack, ">:"); place != "" {
			_, _ = fmt.Sscanf(place, "%d:%d", &line, &column)
		}
		if file, at, _ := program.Locate(line, column); fmt.Sprintf("%s:%d", file, at) != want {
			t.Errorf("%q: %s:%d, want %s; the stack is %s", source, file, at, want, stack)
		}
	}
}

func TestSourceSavedAsUTF16(t *testing.T) {
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("'é' + 1")
	if err != nil {
		t.Fatal(err)
	}
	if got := settle(t, mustCompile(t, newCompiler(t), Request{Source: saved})); got != "é1" {
		t.Errorf("got %q", got)
	}
}

func TestImportsTakeOneRoundForEachLevel(t *testing.T) {
	disk := map[string]string{
		"app/a.ts":         "import {c} from '../lib'; export const a = 'a' + c",
		"app/a.js":         "export const a = 'the wrong a'",
		"app/b.ts":         "export const b = 'b'",
		"app/data.json":    "\uFEFF{\"d\": \"d\"}",
		"app/old.cjs":      "module.exports = 'e'",
		"app/late.mjs":     "export const f = import.meta.main ? 'main' : 'f'",
		"lib/index.ts":     "export const c: string = 'c'",
		"app/unwanted.txt": "never asked for",
	}
	c := newCompiler(t)
	req := Request{Name: "app/main.ts", Files: map[string]string{}, Source: `
		import {a} from "./a"; import {b} from "./b.js"; import data from "./data.json" with {type: "json"}
		return a + b + data.d + require("./old.cjs") + (await import("./late.mjs")).f`}
	for round := 1; ; round++ {
		program, err := c.Compile(t.Context(), "alice", req)
		missing, ok := errors.AsType[*MissingFiles](err)
		if !ok {
			if err != nil {
				t.Fatal(err)
			}
			if got := settle(t, program); got != "acbdef" || round != 3 {
				t.Errorf("got %q in %d rounds", got, round)
			}
			return
		}
		if failure := api.AsFailure(err, api.KindUsage); failure.Kind != api.KindSyntax || failure.Line == 0 || round > 5 {
			t.Fatalf("round %d: %+v", round, failure)
		}
		for _, name := range missing.Paths {
			if content, ok := disk[name]; ok {
				req.Files[name] = content
			} else {
				req.Absent = append(req.Absent, name)
			}
		}
	}
}

func TestCacheIsPerPrincipalAndBounded(t *testing.T) {
	c := newCompiler(t)
	first := mustCompile(t, c, Request{Source: "1"})
	if mustCompile(t, c, Request{Source: "1"}) != first {
		t.Error("the same script was compiled again")
	}
	if other, err := c.Compile(t.Context(), "bob", Request{Source: "1"}); err != nil || other == first {
		t.Errorf("another principal got the cached program, or %v", err)
	}
	for i := range 12 {
		mustCompile(t, c, Request{Source: fmt.Sprintf("%d + %q", i, strings.Repeat("x", cacheBytes/10))})
	}
	if mustCompile(t, c, Request{Source: "1"}) == first || c.cache.bytes > cacheBytes {
		t.Errorf("the cache kept its oldest entry, and holds %d bytes", c.cache.bytes)
	}
}

func TestDeepNestingFailsOnlyItsOwnCompile(t *testing.T) {
	c := newCompiler(t)
	nested := func(depth int) Request {
		return Request{Source: strings.Repeat("[", depth) + strings.Repeat("]", depth)}
	}
	mustCompile(t, c, nested(500))
	_, err := c.Compile(t.Context(), "alice", nested(400_000))
	if failure, _ := errors.AsType[*api.Failure](err); failure == nil || failure.Kind != api.KindSyntax || !strings.Contains(failure.Message, "nested too deeply") {
		t.Errorf("got %v", err)
	}
	mustCompile(t, c, nested(1))
}

func TestMissingHelperProgram(t *testing.T) {
	c := New(t.TempDir() + "/absent")
	defer c.Close()
	if _, err := c.Compile(t.Context(), "alice", Request{Source: "1"}); err == nil || api.AsFailure(err, api.KindUsage).Kind != api.KindUnavailable {
		t.Errorf("got %v", err)
	}
}

func BenchmarkCompile(b *testing.B) {
	c := newCompiler(b)
	lines := strings.Join(slices.Repeat([]string{"total += (await tools.git.log({n: 1})).items.filter((x: Item) => x.ok).length;"}, 12_000), "\n")
	for name, source := range map[string]string{"line": "return ", "module": "export default ", "megabyte": lines} {
		n := 0
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				n++
				mustCompile(b, c, Request{Source: fmt.Sprint(source, n)})
			}
		})
	}
}
