package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

func credentialsSet(b *testbed.Bed, name, value string) {
	b.T.Helper()
	cmd := b.Command("secret", "set", name)
	cmd.Stdin = strings.NewReader(value + "\n")
	if out := b.Start(cmd)(); out.Code != 0 {
		b.T.Fatalf("%+v", out)
	}
}

func credentialsServer(t *testing.T, env testbed.Object) testbed.Object {
	server := testbed.Fixture(t)
	server["env"] = env
	return server
}

func TestPromiseCredentialsStayWithTheBroker(t *testing.T) {
	t.Parallel()
	// No encoder escapes the word, so it or its base64 shows in every spelling of the secret.
	const word = "Planted0Planted0"
	const secret = `"<é/+ ` + word + `>?`
	traces := []string{word}
	for shift := range 3 {
		traces = append(traces, base64.StdEncoding.EncodeToString([]byte(word[shift:shift+12])))
	}
	clean := func(where, text string) {
		t.Helper()
		for _, trace := range traces {
			if strings.Contains(text, trace) {
				t.Errorf("the secret is in %s: %.600s", where, text)
			}
		}
	}
	b := testbed.New(t).Servers(testbed.Object{
		"t":     credentialsServer(t, testbed.Object{"PLANTED": "${secret:planted}", "ORDINARY": "${REGION}"}),
		"other": testbed.Fixture(t),
	})
	b.Env = append(b.Env, "REGION=eu-central-1", "CALLERS_TOKEN=only-the-callers")
	credentialsSet(b, "planted", secret)

	result := b.Exec(`
		const seen = [];
		for (const leak of [t.leak_text.raw, t.leak_structured, t.leak_failure, t.leak_error,
			() => readResource("t", "test://leak"), () => getPrompt("t", "leak"), t.leak_stderr]) {
			try { seen.push(JSON.stringify(await leak())) } catch (e) { seen.push(JSON.stringify([e.message, e.raw])) }
		}
		console.log(seen); log("seen", {seen}); emit(seen); emit(describe("t.leak_text"));
		await artifact("seen.txt", seen.join()); await state.set("seen", seen);
		return seen`, "--session", "s", "--artifacts-dir", "out")
	whole, _ := json.Marshal(result)
	clean("the result", string(whole))
	seen := testbed.Decode[[]string](t, string(result.Result))
	for _, text := range seen {
		if !strings.Contains(text, "eu-central-1 [redacted:planted] ") || len(seen) != 7 {
			t.Errorf("want the ordinary value and the marker in %s", text)
		}
	}
	quoted, _ := json.Marshal(secret)
	for _, args := range [][]string{
		{"call", "t.leak_text", "{}", "--raw"}, {"call", "t.leak_error", "{}"}, {"call", "t.leak_stderr", "{}"},
		{"call", "t.echo", `{"pasted":` + string(quoted) + `}`}, {"ls"}, {"types", "t"}, {"search", "leak"}, {"catalog"}, {"client"},
		{"resources"}, {"prompts"}, {"status"}, {"servers", "list"}, {"secret", "list"},
	} {
		out := b.Run(append(args, "--json")...)
		if clean(fmt.Sprint(args), out.Stdout+out.Stderr); out.Code > api.ExitFailed {
			t.Errorf("%v: %+v", args, out)
		}
	}

	own := b.Value(`return [await t.env({name: "PLANTED"}), await other.env({name: "PLANTED"}), await t.env({name: "CALLERS_TOKEN"})]`)
	if own != `["[redacted:planted]","",""]` {
		t.Errorf("the servers' variables are %s", own)
	}
	refused := b.Exec(`await other.say({text: await t.env({name: "PLANTED"})})`)
	if refused.ExitCode != api.ExitDenied || !strings.Contains(refused.Failure.Message, "[redacted:…] marker") {
		t.Errorf("writing the marker back gave %+v", refused)
	}

	b.Must("stop")
	var marked []string
	err := filepath.WalkDir(filepath.Dir(b.Home), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == "secrets.json" {
			return err
		}
		content, err := os.ReadFile(path)
		if clean(path, string(content)); strings.Contains(string(content), "[redacted:planted]") {
			marked = append(marked, path)
		}
		return err
	})
	for _, place := range []string{"/audit/", "/artifacts/", "/.cache/", "/out/seen.txt"} {
		if err != nil || !strings.Contains(fmt.Sprint(marked), place) {
			t.Errorf("%s was not searched, or never came near the secret: %v, %v", place, marked, err)
		}
	}
}

func TestAScriptCannotImportASecretFile(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	key := b.Write("key.json", `{"private_key": "of-the-service-account"}`)
	b.Write("data.json", `{"rows": 2}`)
	b.Servers(testbed.Object{"t": credentialsServer(t, testbed.Object{"ACCOUNT": "${file:" + key + "}"})})
	if got := b.Must("run", b.Write("a.ts", `import data from "./data.json"; data.rows`)); got != "2\n" {
		t.Errorf("an ordinary import gave %q", got)
	}
	out := b.Run("run", b.Write("b.ts", `import key from "./key.json"; key`))
	if out.Code != api.ExitDenied || !strings.Contains(out.Stderr, "key.json, which holds a secret") {
		t.Errorf("%+v", out)
	}
}

func TestAChangeRestartsOnlyItsServer(t *testing.T) {
	t.Parallel()
	servers := testbed.Object{
		"stored":   credentialsServer(t, testbed.Object{"TOKEN": "${secret:token}"}),
		"variable": credentialsServer(t, testbed.Object{"TOKEN": "${TOKEN}"}),
		"file":     credentialsServer(t, testbed.Object{"TOKEN": "${file:~/token}"}),
		"edited":   credentialsServer(t, testbed.Object{"TOKEN": "a"}),
	}
	b := testbed.New(t).Servers(servers)
	b.Env = append(b.Env, "TOKEN=a")
	b.Write(filepath.Join(b.Home, "token"), "a\n")
	credentialsSet(b, "token", "a")
	// Each server gives its token, and how many calls its process has had.
	expect := func(want string) {
		t.Helper()
		got := b.Value(`return (await Promise.all([stored, variable, file, edited].map(
			async s => await s.env({name: "TOKEN"}) + (await s.count()).n))).join(" ")`)
		if got != `"`+want+`"` {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	expect("a1 a1 a1 a1")
	credentialsSet(b, "token", "b")
	expect("b1 a2 a2 a2")
	b.Env = append(b.Env, "TOKEN=b", "TERM=dumb", "INCIDENTAL=1")
	expect("b2 b1 a3 a3")
	// An editor saves by renaming, and confined servers have a mount on this file.
	if err := os.Rename(b.Write(filepath.Join(b.Home, "token.new"), "b\n"), filepath.Join(b.Home, "token")); err != nil {
		t.Fatal(err)
	}
	expect("b3 b2 b1 a4")
	servers["edited"] = credentialsServer(t, testbed.Object{"TOKEN": "b"})
	b.Servers(servers)
	expect("b4 b3 b2 b1")
	b.Env = append(b.Env, "TOKEN=a")
	expect("b5 a3 b3 b2")
}

func TestAnEnvFileThatAnAgentCanWriteNeedsTrust(t *testing.T) {
	t.Parallel()
	reading := func(envFile string) testbed.Object {
		server := testbed.Fixture(t)
		server["envFile"] = envFile
		return server
	}
	b := testbed.New(t).Servers(testbed.Object{"fixed": reading("~/.env"), "roaming": reading("${workspaceFolder}/.env")})
	project, _ := json.Marshal(testbed.Object{"mcpServers": testbed.Object{"project": reading(".env")}})
	b.Write(".mcp.json", string(project))
	b.Write(b.Home+"/.env", "MODE=own")
	b.Write(".env", "MODE=reviewed\nAPI_TOKEN=not-for-the-screen\nOPAQUE=Zk3p9Qw7Lm2Xv8Rt5Yb1Nc4")
	if shown := b.Must("trust"); !strings.Contains(shown, `"MODE": "reviewed"`) || strings.Count(shown, "[hidden]") != 2 {
		t.Errorf("trust showed %s", shown)
	}
	const modes = `await Promise.all(["fixed", "roaming", "project"].map(ns => call(ns, "env", {name: "MODE"}).catch(e => e.message)))`
	if got := b.Value(modes); got != `["own","reviewed","reviewed"]` {
		t.Errorf("once trusted: %s", got)
	}
	b.Write(".env", "MODE=planted")
	if got := b.Value(modes); !strings.HasPrefix(got, `["own",`) || strings.Count(got, ".env has changed since it was trusted") != 2 {
		t.Errorf("after an edit: %s", got)
	}
}
