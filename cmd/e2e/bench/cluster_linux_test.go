//go:build peers

package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/enginetest/kube"
	"mcpx.dev/mcpx/isolate/suite"
)

// The least that passes the namespace's Pod Security level.
const restrictedPod = `{"spec": {"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}, "containers": [
{"name": "peer", "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}`

// Ours goes through the proxy, over TLS, to a broker in the cluster. The other figures are for docs/kubernetes.md.
func BenchmarkRootlessKubernetes(b *testing.B) {
	if !kube.Enter(b) {
		b.SkipNow() // the figures have been printed
	}
	kube.Install(b, 3, `{"isolate": "kubernetes"}`, "version: 1")
	kube.AwaitReplicas(b, 3)
	bed := testbed.New(b)
	token := testbed.Decode[api.NewToken](b, kube.Ctl(b, "exec", "broker-0", "--", "mcpx", "--json", "token", "create", "bench"))
	bed.Env = append(bed.Env, "MCPX_DAEMON_ENDPOINT="+kube.Endpoint, "MCPX_TOKEN="+token.Secret, "SSL_CERT_FILE="+kube.Certificate)
	run := func(b *testing.B, flags ...string) {
		mustPrint(b, bed.Command(append([]string{"exec", "6 * 7"}, flags...)...), "42")
	}

	b.Run("WarmBesideKubectlRun", func(b *testing.B) {
		compare(b, 7, time.Second, func() { run(b, "--session=one") }, func() {
			mustPrint(b, exec.Command("kubectl", "run", "peer", "--rm", "--attach", "--restart=Never", "--image="+kube.Image,
				"--override-type=strategic", "--overrides="+restrictedPod, "--", "--version"), "version")
		})
	})
	b.Run("Memory", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		for name, argument := range map[string]string{"broker": "--replica=", "supervisor": "\x00sealed\x00", "guest": "guest\x00run\x00", "shim": "containerd-shim"} {
			b.ReportMetric(privateMB(b, filepath.Base(suite.Find(argument))), name+"-MB")
		}
	})
	b.Run("Sustained", func(b *testing.B) {
		const callers, each = 8, 6
		began := time.Now()
		var all sync.WaitGroup
		for range callers {
			all.Go(func() {
				for range each {
					run(b)
				}
			})
		}
		all.Wait()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(callers*each/time.Since(began).Seconds(), "runs/s")
	})
	for _, runtime := range []string{"quickjs", "node"} {
		b.Run("Cold/"+runtime, func(b *testing.B) {
			kube.ActAsBroker(b)
			own := testbed.New(b)
			own.Env = append(own.Env, "KUBECONFIG="+os.Getenv("KUBECONFIG"), "MCPX_KUBERNETES_IMAGE="+kube.Image)
			var times []time.Duration
			for range 5 {
				time.Sleep(2 * time.Second)
				began := time.Now()
				mustPrint(b, own.Command("exec", "--no-daemon", "--isolate=kubernetes", "--runtime", runtime, "6 * 7"), "42")
				times = append(times, time.Since(began))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times), "ms")
		})
	}
}
