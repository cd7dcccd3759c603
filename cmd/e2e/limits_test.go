package e2e

import (
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

// Promise 4, as a user meets it. isolate/suite reads the kernel's side back.
func TestEveryLimitEndsOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	bystander := b.Start(b.Command("exec", "--session=s", `while (!await state.get("go")) await new Promise(r => setTimeout(r, 100)); return "unharmed"`))
	for _, c := range []struct{ limit, flags, within, past string }{
		{"timeout", "--timeout=2s", `await new Promise(r => setTimeout(r, 10))`, `await new Promise(() => {})`},
		{"cpu", "--cpu=200ms", `for (let i = 0; i < 1000; i++);`, `for (;;) {}`},
		{"memory", "", `new Uint8Array(100 << 20).fill(1)[0]`, `const all = []; for (;;) all.push(new Uint8Array(1 << 20).fill(1))`},
		{"memory", "--memory=32MiB", `Array.from({length: 1000}, () => ({}))[0]`, `const all = []; for (;;) all.push({a: [all.length]})`},
		{"calls", "--max-calls=3", `for (let i = 0; i < 3; i++) await t.count()`, `for (;;) await t.nope().catch(() => {})`},
		{"output", "", `console.log("x".repeat(1 << 19))`, `for (;;) console.log("flood".repeat(200))`},
		{"output", "--max-output=1KiB", `emit("x"); log("y")`, `for (;;) emit(1)`},
		{"transfer", "--max-transfer=1MiB", `await t.fill({bytes: 500000}).then(() => {})`, `for (;;) await t.fill({bytes: 500000})`},
		{"message", "--limit=message=1MiB", `await t.fill({bytes: 500000}).then(() => {})`, `await t.fill({bytes: 2 << 20})`},
		{"message", "--limit=message=1KiB", `await t.say({text: "x"})`, `await t.say({text: "x".repeat(2000)})`},
		{"artifacts", "--limit=artifacts=1KiB", `await artifact("a", "x".repeat(1024))`, `for (;;) await artifact("a", "x".repeat(600))`},
		{"state", "", `await state.set("k", "x".repeat(1000000))`, `await state.set("k", "x".repeat(1 << 20))`},
		{"state", "--limit=state=2KiB", `for (let i = 0; i < 40; i++) await state.set("k", i)`, `for (let i = 0; ; i++) await state.set("k" + i, i)`},
		{"source", "", "//" + strings.Repeat("x", 1<<19), "//" + strings.Repeat("x", 1<<20)},
	} {
		b.Value(c.within, strings.Fields(c.flags)...)
		past := c.past
		if !strings.Contains("message artifacts state source", c.limit) {
			past = "try { " + past + " } catch {} finally { emit('survived') }"
		}
		result, code := b.Exec(past, strings.Fields("--timeout=30s "+c.flags)...), api.ExitLimit
		if c.limit == "timeout" {
			code = api.ExitTimeout
		}
		if f := result.Failure; f == nil || f.Kind != api.KindLimit || f.Limit != c.limit || f.Hint == "" || result.ExitCode != code || result.TimedOut != (c.limit == "timeout") {
			t.Errorf("%.80s: exit %d, %+v", c.past, result.ExitCode, f)
		}
		if n := len(result.Emits); n > 0 && string(result.Emits[n-1]) == `"survived"` {
			t.Errorf("%.80s: the script saw its own end", c.past)
		}
	}
	if f := b.Exec(strings.Repeat("[", 400000) + strings.Repeat("]", 400000)).Failure; f == nil || f.Kind != api.KindSyntax {
		t.Errorf("nested brackets: %+v", f)
	}
	b.Value(`await state.set("go", true)`, "--session=s")
	if out := bystander(); out.Stdout != "unharmed\n" {
		t.Errorf("the run beside them: %+v", out)
	}
}

func TestALimitKeepsOutputReceiptsAndUsage(t *testing.T) {
	t.Parallel()
	b := testbed.WithFixture(t)
	result := b.Exec(`await t.count(); console.log("before"); t.sleep({ms: 600000}); while ((await t.sleepers()).now < 1); for (;;) {}`, "--cpu=500ms")
	if result.Stdout != "before\n" || result.Calls[0].Status != api.CallOK || result.Calls[1].Status != api.CallUnknown || result.Usage.CPUMs < 500 || result.Usage.MemoryBytes == 0 {
		t.Errorf("%+v", result)
	}
	testbed.Eventually(t, "the call is cancelled", func() bool { return b.Value(`(await t.sleepers()).cancelled`) == "1" })

	flood := b.Exec(`console.log("first"); console.log("é".repeat(100))`, "--max-output=11")
	if flood.Stdout != "first\néé" || flood.Usage.OutputBytes != 11 {
		t.Errorf("kept %q, counted as %d", flood.Stdout, flood.Usage.OutputBytes)
	}
}

func TestCallsBeyondConcurrencyWait(t *testing.T) {
	t.Parallel()
	script := `await Promise.all(Array.from({length: 12}, () => t.sleep({ms: 100}))); return (await t.sleepers()).most`
	if most := testbed.WithFixture(t).Value(script, "--limit=concurrency=3"); most != "3" {
		t.Errorf("%s calls were in flight at once", most)
	}
}

// While the script waits for search, it sends each call that gets a place, so the broker must go on reading.
func TestABlockingHelperAmongLargeCalls(t *testing.T) {
	t.Parallel()
	testbed.WithFixture(t).Value(`
		const all = Array.from({length: 20}, () => t.echo({x: "x".repeat(6e5)}))
		for (let i = 0; i < 2000; i++) search("say")
		await Promise.all(all).then(() => {})`, "--timeout=1m")
}
