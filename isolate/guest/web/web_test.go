package web

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"modernc.org/quickjs"
)

const answersFile = "testdata/answers.txt"

func readLines(t *testing.T, name string) []string {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// asAnswer gives code for a promise of an expression's value as JSON, or of the name of what it throws.
func asAnswer(expression string) string {
	return "(async () => " + expression + `)().then((value) => JSON.stringify(value), (error) => "throws " + error.name)`
}

func newVM(t testing.TB) *quickjs.VM {
	vm, err := quickjs.NewVM()
	if err == nil {
		t.Cleanup(func() { vm.Close() })
		err = Install(vm)
	}
	if err != nil {
		t.Fatal(err)
	}
	return vm
}

func settle(t testing.TB, vm *quickjs.VM, promise string) string {
	const timers = "globalThis.setTimeout = (run) => Promise.resolve().then(run);"
	_, err := vm.Eval(timers+"void "+promise+".then((answer) => globalThis.answer = answer)", quickjs.EvalGlobal)
	if err == nil {
		_, err = vm.ExecutePendingJobs()
	}
	if err != nil {
		t.Fatal(err)
	}
	answer, _ := vm.Eval("answer", quickjs.EvalGlobal)
	return fmt.Sprint(answer)
}

// Each expression has a new engine, so that each group is also loaded on its own.
func TestAnswersAreNodes(t *testing.T) {
	expressions, answers := readLines(t, "testdata/expressions.txt"), readLines(t, answersFile)
	if len(expressions) != len(answers) {
		t.Fatal("record the answers again: go test -tags peers -run TestPeer -update")
	}
	for i, expression := range expressions {
		if got := settle(t, newVM(t), asAnswer(expression)); got != answers[i] {
			t.Errorf("%s\n got %s\nwant %s", expression, got, answers[i])
		}
	}
}

func TestBeyondTheListFailsAndNamesNode(t *testing.T) {
	vm := newVM(t)
	for _, expression := range []string{
		`(1).toLocaleString("de-DE")`,
		`new Date().toLocaleDateString(["en-GB", "en-US"])`,
		`[1].toLocaleString("fr")`,
		`new Intl.DateTimeFormat("en-US-u-ca-buddhist")`,
		`new (new Intl.NumberFormat().constructor)("de")`,
		`new Date().toLocaleString("en", {timeZone: "Europe/Paris", timeZoneName: "long"})`,
		`new Date().toLocaleString("en", {calendar: "hebrew"})`,
		`new Intl.DateTimeFormat().formatRange(0, 1)`,
		`(1).toLocaleString("en", {style: "currency", currency: "USD", currencyDisplay: "name"})`,
		`(1).toLocaleString("en", {style: "currency", currency: "GEL", currencyDisplay: "narrowSymbol"})`,
		`(1).toLocaleString("en", {style: "unit", unit: "mile-per-hour"})`,
		`(1).toLocaleString("en", {roundingIncrement: 5})`,
		`"a".localeCompare("b", "sv")`,
		`"🤖".localeCompare("😀")`,
		`"最".localeCompare("月")`,
		`"₿".localeCompare("a")`,
		`new Intl.Collator("en", {caseFirst: "upper"})`,
		`"i".toLocaleUpperCase("tr")`,
		`new Intl.RelativeTimeFormat("en")`,
		`new TextDecoder("shift_jis")`,
		`crypto.subtle.importKey()`,
		`new Response("a").body`,
		`Buffer.alloc(2).swap16()`,
	} {
		if got := settle(t, vm, "(async () => "+expression+")().catch((error) => error.message)"); !strings.Contains(got, "--runtime node") {
			t.Errorf("%s gave %s", expression, got)
		}
	}
}

func BenchmarkInstall(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		vm, _ := quickjs.NewVM()
		b.StartTimer()
		if err := Install(vm); err != nil {
			b.Fatal(err)
		}
		b.StopTimer()
		vm.Close()
		b.StartTimer()
	}
}

func BenchmarkLarge(b *testing.B) {
	vm := newVM(b)
	settle(b, vm, asAnswer(`{
		globalThis.text = "abcdefé".repeat(1 << 20); globalThis.bytes = Buffer.from(text)
		globalThis.words = Array.from({length: 50000}, (_, i) => (i * 7919 % 50021).toString(36)) }`))
	for name, expression := range map[string]string{
		"utf8":   `new TextDecoder().decode(new TextEncoder().encode(text))`,
		"base64": `Buffer.from(bytes.toString("base64"), "base64")`,
		"atob":   `atob(btoa(text))`,
		"sha256": `crypto.subtle.digest("SHA-256", bytes)`,
		"sort":   `words.toSorted((a, b) => a.localeCompare(b))`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				settle(b, vm, asAnswer("void "+expression))
			}
		})
	}
}
