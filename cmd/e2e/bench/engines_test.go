//go:build peers

package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	it "mcpx.dev/mcpx/images/imagetest"
	"mcpx.dev/mcpx/isolate/enginetest"
	"mcpx.dev/mcpx/isolate/testkit"
)

func emptyProgram(b *testing.B) string {
	program, err := os.ReadFile(testkit.Program(b, "isolate/suite/empty"))
	if err != nil {
		b.Fatal(err)
	}
	return string(program)
}

// The peer's spec is runc's own default for an ordinary user.
func BenchmarkS8_RootlessNoDaemonBesideRunc(b *testing.B) {
	bed, runc := testbed.New(b), testkit.Peer(b, "runc")
	enginetest.Words(b, "runc", "spec", "--rootless", "--bundle", bed.Project)
	text, err := os.ReadFile(filepath.Join(bed.Project, "config.json"))
	if err != nil {
		b.Fatal(err)
	}
	spec := testbed.Decode[specs.Spec](b, string(text))
	spec.Process.Terminal, spec.Process.Args = false, []string{"/empty"}
	text, _ = json.Marshal(spec)
	bed.Write("config.json", string(text))
	if err := os.Chmod(bed.Write("rootfs/empty", emptyProgram(b)), 0o755); err != nil {
		b.Fatal(err)
	}
	compare(b, 60, 10*time.Millisecond,
		func() { mustPrint(b, bed.Command("exec", "--no-daemon", "return 1"), "1") },
		func() {
			mustPrint(b, exec.Command(runc, "--root", filepath.Join(bed.Home, "runc"), "run", "--bundle", bed.Project, "empty"), "")
		})
}

func BenchmarkRootlessWarmDockerBesideDockerRun(b *testing.B) {
	host, bed := enginetest.Docker(b), testbed.New(b)
	bed.Env = append(bed.Env, "DOCKER_HOST="+host)
	enginetest.Words(b, "docker", "--host", host, "import", bed.Write("empty.tar", string(it.Tar(it.File("empty", 0o755, emptyProgram(b))))), "empty")
	compare(b, 15, 300*time.Millisecond,
		func() { mustPrint(b, bed.Command("exec", "--isolate=docker", "return 1"), "1") },
		func() {
			mustPrint(b, exec.Command("docker", "--host", host, "run", "--rm", "--network=none", "empty", "/empty"), "")
		})
}

// Each cell is the whole of `mcpx exec 1`: with a container waiting, and with --no-daemon, which starts and removes one.
func BenchmarkRootlessBackendByRuntime(b *testing.B) {
	const rounds = 3
	for _, backend := range append([]string{"native"}, enginetest.Backends()...) {
		b.Run(backend, func(b *testing.B) {
			env := enginetest.Env(b, backend)
			for _, runtime := range []string{"quickjs", "bun", "deno", "node", "python"} {
				b.Run(runtime, func(b *testing.B) {
					bed := testbed.New(b)
					bed.Env = append(bed.Env, env...)
					timed := func(flags ...string) time.Duration {
						started := time.Now()
						mustPrint(b, bed.Command(append([]string{"exec", "--isolate=" + backend, "--runtime", runtime, "6 * 7"}, flags...)...), "42")
						return time.Since(started)
					}
					settle := func() {
						testbed.Eventually(b, "a container is waiting", func() bool { return bed.Status().Warm > 0 })
						time.Sleep(100 * time.Millisecond)
					}
					var warm, cold []time.Duration
					timed()
					for range rounds {
						settle()
						warm = append(warm, timed())
					}
					settle()
					for range rounds {
						cold = append(cold, timed("--no-daemon"))
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(median(warm), "warm-ms")
					b.ReportMetric(median(cold), "cold-ms")
				})
			}
		})
	}
}
