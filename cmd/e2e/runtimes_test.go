//go:build peers

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

func eachRuntime(t *testing.T, runtimes []string, test func(t *testing.T, runtime string)) {
	t.Parallel()
	for _, runtime := range runtimes {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			test(t, runtime)
		})
	}
}

var (
	jsRuntimes  = []string{"bun", "deno", "node"}
	allRuntimes = []string{"bun", "deno", "node", "python"}
)

// inLanguage picks a script for a runtime.
func inLanguage(runtime, js, python string) string {
	if runtime == "python" {
		return python
	}
	return js
}

func TestPeerRuntimesServeTheScriptAPI(t *testing.T) {
	eachRuntime(t, allRuntimes, func(t *testing.T, runtime string) {
		if runtime == "python" {
			testScripts(t, pythonValues, pythonFailures, "--runtime", runtime)
		} else {
			testScripts(t, scriptValues, scriptFailures, "--runtime", runtime)
		}
	})
}

func TestPeerRuntimesHaveNodeModules(t *testing.T) {
	eachRuntime(t, jsRuntimes, func(t *testing.T, runtime string) {
		b := testbed.WithFixture(t)
		got := b.Value(`
			import { createHash } from "node:crypto"
			import fs from "fs/promises"
			const { gzipSync, gunzipSync } = await import("node:zlib")
			await fs.writeFile("/tmp/a.gz", gzipSync(await t.say({text: "abc"})))
			return [createHash("md5").update(gunzipSync(await fs.readFile("/tmp/a.gz"))).digest("hex"), require("node:path").join("a", "b")]`, "--runtime", runtime)
		if want := `["900150983cd24fb0d6963f7d28e17f72","a/b"]`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if result := b.Exec(`import _ from "lodash"; _.sum([1])`, "--runtime", runtime); !strings.Contains(result.Error, `cannot import "lodash"`) {
			t.Errorf("a missing package gave %q", result.Error)
		}
	})
}

func TestPeerRuntimesKeepOutputInOrder(t *testing.T) {
	eachRuntime(t, allRuntimes, func(t *testing.T, runtime string) {
		result := testbed.New(t).Exec(inLanguage(runtime, `
			import fs from "node:fs"
			console.log(1); fs.writeSync(1, "2"); process.stdout.write("3"); process.stderr.write("a"); fs.writeSync(2, "b")
			if (globalThis.Bun) await Bun.write(Bun.stdout, "4")
			else if (Deno.stdout) await Deno.stdout.write(Buffer.from("4"))
			else await require("node:stream/promises").pipeline(["4"], process.stdout, {end: false})
			process.exit(3)`,
			"import os, sys\nprint(1); os.write(1, b'2'); sys.stdout.buffer.write(b'3'); sys.stderr.write('a'); os.write(2, b'b'); os.write(1, b'4')\nexit(3)",
		), "--runtime", runtime)
		if result.Stdout != "1\n234" || result.Stderr != "ab" || result.ExitCode != 3 {
			t.Errorf("got %+v", result)
		}
	})
}

// These reach for a port, a file and a program, and print how each went.
const (
	jsAttempts = `(async () => {
		const [net, fs, child] = await Promise.all([import("node:net"), import("node:fs"), import("node:child_process")])
		const outcomes = []
		for (const attempt of [
			() => new Promise((ok, fail) => net.connect(%d, "127.0.0.1", function () { ok(this.destroy()) }).on("error", fail)),
			() => fs.readFileSync(%q),
			() => child.execFileSync(process.execPath, ["--version"], {stdio: "pipe"}),
			() => process.env.RUNTIME_TEST_SECRET.length,
		]) try { await attempt(); outcomes.push("ok") } catch (e) { outcomes.push(e.code ?? "unset") }
		console.log(outcomes.join(" "))
	})()`
	pythonAttempts = `
import errno, os, socket, subprocess, sys
def outcome(attempt):
    try: attempt()
    except OSError as e: return errno.errorcode[e.errno]
    except KeyError: return "unset"
    return "ok"
print(*map(outcome, [
    lambda: socket.create_connection(("127.0.0.1", %d)),
    lambda: open(%q),
    lambda: subprocess.run([sys.executable, "--version"], capture_output=True),
    lambda: os.environ["RUNTIME_TEST_SECRET"],
]))`
)

func TestPeerRuntimesHaveOneWayOut(t *testing.T) {
	eachRuntime(t, allRuntimes, func(t *testing.T, runtime string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		b := testbed.New(t)
		b.Env = append(b.Env, "RUNTIME_TEST_SECRET=1")
		script := fmt.Sprintf(inLanguage(runtime, jsAttempts, pythonAttempts), listener.Addr().(*net.TCPAddr).Port, b.Write("private", "text"))

		bare := map[string][]string{"bun": {"bun", "-e"}, "deno": {"deno", "eval"}, "node": {"node", "-e"}, "python": {"python3", "-c"}}[runtime]
		control := exec.Command(testkit.Peer(t, bare[0]), bare[1], script)
		control.Env = b.Env
		if out := b.Start(control)(); out.Stdout != "ok ok ok ok\n" {
			t.Errorf("outside a container: %+v", out)
		}
		want := "EPERM ENOENT EPERM unset\n"
		if runtime == "deno" { // which has its own names for the same refusals
			want = "EACCES ENOENT ENOENT unset\n"
		}
		if result := b.Exec(script, "--runtime", runtime); result.Stdout != want {
			t.Errorf("inside: got %q %s, want %q", result.Stdout, result.Error, want)
		}
	})
}

func TestPeerRuntimesAreHeldToLimits(t *testing.T) {
	eachRuntime(t, allRuntimes, func(t *testing.T, runtime string) {
		b := testbed.New(t)
		for _, c := range []struct{ limit, flag, js, python string }{
			{"cpu", "--cpu=300ms", `for (;;);`, "while True: pass"},
			{"memory", "--memory=100MiB", `const a = []; for (;;) try { a.push(Buffer.alloc(1 << 20, 1)) } catch {}`, "a = []\nwhile True: a.append(b'x' * (1 << 20))"},
			{"output", "--max-output=10KiB", `for (;;) console.log("flood")`, "while True: print('flood')"},
			{"timeout", "--timeout=300ms", `await new Promise(() => {})`, "import asyncio\nawait asyncio.Future()"},
		} {
			result := b.Exec(inLanguage(runtime, c.js, c.python), "--runtime", runtime, c.flag)
			if result.Failure == nil || result.Failure.Kind != api.KindLimit || result.Failure.Limit != c.limit || result.Usage.MemoryBytes == 0 {
				t.Errorf("%s: got %+v, using %+v", c.limit, result.Failure, result.Usage)
			}
		}
		if got := b.Value("6 * 7", "--runtime", runtime, "--cpu=300ms", "--memory=100MiB"); got != "42" {
			t.Errorf("within its limits, got %s", got)
		}
	})
}

func TestPeerTypecheck(t *testing.T) {
	t.Parallel()
	testkit.Peer(t, "tsc")
	b := testbed.WithFixture(t)
	for script, want := range map[string]string{
		`const r = await t.echo({rows: [1]}); const out = []; r.rows.map(x => out.push(x)); console.error(setTimeout.name, process.argv); return out`: `[1]`,
		"```ts\nimport tools, {text} from './mcpx-client.ts'\nconst said = text(await tools.t.say({text: 'a'}));\n{said, n: 1}\n```":                  `{"said":"a","n":1}`,
	} {
		if got := b.Value(script, "--typecheck"); got != want {
			t.Errorf("%s\ngot %s, want %s", script, got, want)
		}
	}
	for script, says := range map[string]string{
		"await t.count()\n\nreturn t.say({text: 5})":                            "'number' is not assignable to type 'string'",
		"```ts\nawait t.count()\nawait tools.t.sya({})\n```":                    "Property 'sya' does not exist",
		"import {log} from '../x/mcpx-client.ts'\nawait t.count()\nlog.loud(1)": "Property 'loud' does not exist",
	} {
		result := b.Exec(script, "--typecheck")
		if f := result.Failure; f == nil || f.Kind != api.KindType || f.Line != 3 || !strings.Contains(f.Message, says) || len(result.Calls) > 0 {
			t.Errorf("%s\ngot %+v after %d calls", script, f, len(result.Calls))
		}
	}

	b.Write("lib/twice.ts", "\ufeff// Doubles.\r\nexport const twice = (n: number): string => 2 * n\r\n")
	main := b.Write("main.ts", "import {twice} from './lib/twice.ts'\nreturn twice(2)")
	if unchecked, checked := b.Run("run", main), b.Run("run", "--typecheck", main); unchecked.Stdout != "4\n" || checked.Code != 1 || !strings.Contains(checked.Stderr, "lib/twice.ts:2: ") {
		t.Errorf("got %+v, and with --typecheck %+v", unchecked, checked)
	}
	b.Env = append(b.Env, "PATH="+b.Bin)
	if out := b.Run("exec", "--typecheck", "1"); out.Code != api.ExitUnavailable || !strings.Contains(out.Stderr, "npm install") {
		t.Errorf("with no tsc: %+v", out)
	}
}
