//go:build peers

package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	it "mcpx.dev/mcpx/images/imagetest"
	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/enginetest"
	"mcpx.dev/mcpx/isolate/enginetest/kube"
	"mcpx.dev/mcpx/isolate/kubernetes"
	"mcpx.dev/mcpx/isolate/suite"
	"mcpx.dev/mcpx/limits"
)

// One cluster serves all of these, since it takes a while to start.
func TestPeerRootlessKubernetes(t *testing.T) {
	if !kube.Enter(t) {
		return
	}
	first := os.Getenv("MCPX_KUBERNETES_IMAGE") == "" // the suite starts this test again, as a broker to kill
	if first {
		kube.Install(t, 3, replicasConfig, replicasPolicy)
		kube.ActAsBroker(t)
	}
	t.Run("Backend", func(t *testing.T) {
		t.Parallel()
		enginetest.Run(t, enginetest.Subject{Open: kubernetes.Open, PlainTmp: true, Names: clusterRunPods})
	})
	t.Run("Pod", clusterPod)
	t.Run("Rights", clusterRights)
	t.Run("Replicas", func(t *testing.T) {
		t.Parallel()
		replicas(t)
	})
	t.Run("Runtimes", func(t *testing.T) {
		t.Parallel()
		clusterRuntimes(t)
	})
}

func clusterRunPods(t *testing.T) []string {
	return strings.Fields(kube.Ctl(t, "get", "pods", "--selector=app=run", "--output=jsonpath={.items[*].metadata.name}"))
}

// clusterRuntimes uses a personal broker, outside the cluster.
func clusterRuntimes(t *testing.T) {
	b := testbed.WithFixture(t)
	// In here the user is 0, and the host's root may have that name in /tmp.
	b.Env = append(b.Env, "TMPDIR="+b.Home, "KUBECONFIG="+os.Getenv("KUBECONFIG"), "MCPX_KUBERNETES_IMAGE="+kube.Image)
	if got := b.Value(`await tools.t.say(text="hi")`, "--isolate=kubernetes", "--runtime=python", "--no-daemon"); got != `"hi"` {
		t.Errorf("python gave %s", got)
	}
	imagesImport(b, it.OfRuntime(t, "node", it.File("etc/greeting", 0o644, "hello")), "greeter:1")
	const script = `import {readFileSync} from "node:fs"; return readFileSync("/etc/greeting", "utf8")`
	if got := b.Value(script, "--isolate=kubernetes", "--runtime=node", "--image=greeter:1", "--no-daemon"); got != `"hello"` {
		t.Errorf("an image gave %s", got)
	}
}

func clusterPod(t *testing.T) {
	if _, err := kube.Try(`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: other}, handler: runc}`, "create", "--filename=-"); err != nil {
		t.Fatal(err)
	}
	open := func(class string) isolate.Backend {
		t.Setenv("MCPX_KUBERNETES_RUNTIME_CLASS", class)
		backend, err := kubernetes.Open(t.Context(), isolate.Host{Dir: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { backend.Close() })
		return backend
	}
	root := suite.ProbeRoot(t, "node")
	root.Env = append(root.Env, "TEXT=$(GOMAXPROCS) $$")
	if _, err := open("absent").Start(t.Context(), root); err == nil || !strings.Contains(err.Error(), `RuntimeClass "absent" not found`) {
		t.Errorf("with no such class, got %v", err)
	}
	container, err := open("other").Start(t.Context(), root)
	if err != nil {
		t.Fatal(err)
	}
	for _, beyond := range []isolate.Limits{{Memory: limits.GiB}, {Deadline: 24 * time.Hour}} {
		if _, refused := errors.AsType[*isolate.Unavailable](container.Enforce(beyond)); !refused {
			t.Fatalf("a pod took the limits %+v", beyond)
		}
	}
	p := suite.Hold(t, container, isolate.Limits{CPU: time.Minute, Memory: 256 * limits.MiB})
	p.Expect("env", "", "GOMAXPROCS=2 TEXT=$(GOMAXPROCS) $$")
	p.Expect("read", "/var/run/secrets/kubernetes.io/serviceaccount/token", "ENOENT")
	p.Expect("write", "/dev/shm/note", "EROFS")
	p.Expect("write", "/dev/termination-log", "EACCES")
	p.Expect("write", kubernetes.ClosedDir+"/log", "EACCES")

	name := clusterRunPods(t)[0]
	if got := kube.Ctl(t, "get", "pod", name, "--output=jsonpath={.spec.runtimeClassName} {.spec.activeDeadlineSeconds}"); got != "other 86400" {
		t.Errorf("its class and deadline are %s", got)
	}
	said := strings.Repeat("a tool's result\n", 1000)
	p.Expect("echo", said, said)
	kube.Await(t, func() error {
		log, err := kube.Try("", "logs", name, "--container=guest")
		if strings.Contains(log, "tool's result") {
			t.Fatal("the pod's log shows what the script sent")
		} else if err == nil && len(log) < len(said)/2 {
			err = errors.New("the pod's log is too short to tell")
		}
		return err
	})
}

// clusterRights tries the shipped RBAC and admission policy, with dry runs.
func clusterRights(t *testing.T) {
	pod := func(change func(spec, container map[string]any)) string {
		container := map[string]any{"name": "c", "image": kube.Image,
			"securityContext": json.RawMessage(`{"allowPrivilegeEscalation": false, "runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}`)}
		spec := map[string]any{"automountServiceAccountToken": false, "containers": []any{container}}
		change(spec, container)
		text, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": json.RawMessage(`{"name": "mcpx-dry", "labels": {"app": "run"}}`), "spec": spec})
		return string(text)
	}
	const create = "create --dry-run=server --filename=-"
	for _, c := range []struct{ command, input, want string }{
		{create, pod(func(_, _ map[string]any) {}), "pod/mcpx-dry created"},
		{create, pod(func(_, c map[string]any) { delete(c, "securityContext") }), "violates PodSecurity"},
		{create, pod(func(s, _ map[string]any) { s["automountServiceAccountToken"] = true }), "no token, secret or volume"},
		{create, pod(func(s, _ map[string]any) {
			s["volumes"] = json.RawMessage(`[{"name": "v", "persistentVolumeClaim": {"claimName": "state"}}]`)
		}), "no token, secret or volume"},
		{"delete --dry-run=server pod broker-0", "", "only run pods"},
		{"get secrets", "", "forbidden"},
	} {
		kube.Await(t, func() error { // the policy takes a moment to come into force
			if got, _ := kube.Try(c.input, append(strings.Fields(c.command), "--as=system:serviceaccount:mcpx:broker")...); !strings.Contains(got, c.want) {
				return errors.New(c.command + " gave " + got + ", want " + c.want)
			}
			return nil
		})
	}
}
