//go:build peers

package e2e

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	it "mcpx.dev/mcpx/images/imagetest"
	"mcpx.dev/mcpx/isolate/enginetest"
	"mcpx.dev/mcpx/isolate/testkit"
)

const enginesLibraryScript = `import shout from "shout"; return shout(await tools.t.say({text: "hi"}))`

func enginesLibraryImage(t *testing.T) *it.Image {
	return it.OfRuntime(t, "node", it.File("app/node_modules/shout/index.js", 0o644, `module.exports = text => text.toUpperCase()`))
}

func TestPeerRootlessEveryBackendRunsEveryRuntime(t *testing.T) {
	shared := testbed.New(t)
	cache := "MCPX_CACHE_DIR=" + filepath.Join(shared.Home, "cache")
	shared.Env = append(shared.Env, cache)
	imagesImport(shared, enginesLibraryImage(t), "shout:1")

	for _, backend := range enginetest.Backends() {
		t.Run(backend, func(t *testing.T) {
			b, isolate := testbed.WithFixture(t), "--isolate="+backend
			b.Env = append(append(b.Env, cache), enginetest.Env(t, backend)...)
			for _, runtime := range []string{"quickjs", "bun", "deno", "node", "python"} {
				t.Run(runtime, func(t *testing.T) {
					call, grow := `await tools.t.say({text: "hi"})`, `for (const all = [];;) all.push(new Uint8Array(1e7).fill(1))`
					if runtime == "python" {
						call, grow = `await tools.t.say(text="hi")`, `[b"x" * 10_000_000 for _ in range(1000)]`
					}
					if got := b.Exec(call, isolate, "--runtime", runtime); string(got.Result) != `"hi"` || got.Backend != backend {
						t.Fatalf("got %s on %s: %s", got.Result, got.Backend, got.Error)
					}
					if got := b.Exec(grow, isolate, "--runtime", runtime, "--memory=200MiB"); got.ExitCode != 125 || got.Failure.Limit != "memory" {
						t.Errorf("past its memory: exit %d: %s", got.ExitCode, got.Error)
					}
				})
			}
			if got := b.Exec(enginesLibraryScript, isolate, "--runtime=node", "--image=shout:1", "--no-daemon"); string(got.Result) != `"HI"` {
				t.Errorf("from an image: got %s: %s", got.Result, got.Error)
			}
		})
	}
}

func TestPeerImageIsPulledWhenFirstUsed(t *testing.T) {
	registry, image, b := it.StartRegistry(t), enginesLibraryImage(t), testbed.WithFixture(t)
	ref := registry.Push(t, image, "shout", "1")
	flags := []string{"--runtime=node", "--image", ref}
	imagesRefused(b, 69, "docker login "+string(registry), append([]string{"exec", "1"}, flags...)...)

	b.Write(filepath.Join(b.Home, ".docker/config.json"),
		fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, registry, base64.StdEncoding.EncodeToString([]byte(it.User+":"+it.Password))))
	if got := b.Value(enginesLibraryScript, flags...); got != `"HI"` {
		t.Errorf("got %s", got)
	}
	testbed.Eventually(t, "a container is waiting", func() bool { return b.Status().Warm > 0 })
	b.Must("images", "remove", ref)

	// script gives the command a terminal.
	pull := exec.Command(testkit.Peer(t, "script"), "--quiet", "--return", "--command", "mcpx images pull "+ref, "/dev/null")
	pull.Env = b.Env
	if out := b.Start(pull)(); out.Code != 0 || !strings.Contains(out.Stdout, "MiB of ") || !strings.Contains(out.Stdout, "\x1b[Kpulled "+ref+" "+image.Top().Digest.String()) {
		t.Errorf("at a terminal, pull gave %#v", out)
	}
	if got := b.Value(enginesLibraryScript, flags...); got != `"HI"` {
		t.Errorf("after it was pulled again, got %s", got)
	}
}

func TestPeerRootlessDockerSaveIsImported(t *testing.T) {
	host, b := enginetest.Docker(t), testbed.New(t)
	saved := filepath.Join(b.Project, "saved.tar")
	enginetest.Words(t, "docker", "--host", host, "import", b.Write("files.tar", string(it.Tar(it.File("file", 0o644, "text")))), "saved:1")
	enginetest.Words(t, "docker", "--host", host, "save", "--output", saved, "saved:1")
	if got := b.Must("images", "import", saved); !strings.HasPrefix(got, "imported saved:1 sha256:") {
		t.Errorf("got %q", got)
	}
}
