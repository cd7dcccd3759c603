// Package kube runs a real one-node Kubernetes cluster for tests, and installs mcpx's manifests in it.
// The cluster and the test itself are in user, mount, PID and network namespaces of their own, with no route out.
package kube

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcpx.dev/mcpx/isolate/testkit"
)

const (
	insideVariable = "MCPX_TEST_IN_CLUSTER"
	dir            = "/run/kube" // on a tmpfs of the namespace's own
	// The node has the API's service address, since no kube-proxy leads there.
	node = "10.96.0.1"
)

// Certificate is the API server's and the proxy's, and its own authority.
const Certificate = dir + "/cert.pem"

const prepare = `set -e
rm -f /run/docker /run/docker.sock /run/containerd /run/runc /run/netns /run/mcpx /etc/resolv.conf /etc/cni
mount -t tmpfs tmpfs /var/log
mount -t tmpfs tmpfs /var/lib
ip link set lo up
ip link add node type bridge
ip address add ` + node + `/32 dev node
ip link set node up
echo nameserver ` + node + ` > /etc/resolv.conf
exec "$@"`

// Enter reports whether the caller is inside the namespaces, with the cluster up.
// If not, it has run the same test or benchmark again in there, and the caller has nothing left to do.
func Enter(t testing.TB) bool {
	if os.Getenv(insideVariable) != "" {
		if _, err := os.Stat(dir); err != nil { // else a test has started itself once more
			start(t)
		}
		return true
	}
	if os.Getuid() == 0 {
		t.Fatal("the cluster is tested rootless; run this with .ci/as-user")
	}
	only := []string{"-test.run=^" + t.Name() + "$", fmt.Sprint("-test.v=", testing.Verbose())}
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		only = []string{"-test.run=^$", "-test.bench=^" + t.Name() + "$", "-test.benchtime=1x"}
	}
	cmd := exec.Command(testkit.Peer(t, "rootlesskit"), "--state-dir", t.TempDir(), "--net=host", "--pidns", "--copy-up=/etc", "--copy-up=/run",
		"unshare", "--net", "sh", "-c", prepare, "sh", os.Args[0], "-test.timeout=8m")
	cmd.Args = append(cmd.Args, only...)
	cmd.Env = append(os.Environ(), insideVariable+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin", "KUBECONFIG="+dir+"/admin", "HOME="+dir, "XDG_RUNTIME_DIR="+dir)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("inside the cluster's namespaces: %v", err)
	}
	return false
}

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// Try runs kubectl as the cluster's admin, and gives all that it prints.
func Try(input string, args ...string) (string, error) {
	cmd := exec.Command("kubectl", append([]string{"--kubeconfig", dir + "/admin"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", args, err, out)
	}
	return string(out), err
}

// Ctl is Try for a command that must succeed.
func Ctl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := Try("", args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// Await tries until there is no error.
func Await(t testing.TB, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(300 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if why := stopped.Load(); why != nil {
			t.Fatal(*why)
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// ActAsBroker points this process's environment at the cluster, with only the rights that the manifests give a broker.
func ActAsBroker(t testing.TB) {
	token := strings.TrimSpace(Ctl(t, "create", "token", "broker"))
	t.Setenv("KUBECONFIG", kubeconfig(t, "broker", token))
	t.Setenv("MCPX_KUBERNETES_IMAGE", Image)
}

func kubeconfig(t testing.TB, name, token string) string {
	return write(t, name, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "c",
"clusters": [{"name": "c", "cluster": {"server": "https://%s", "certificate-authority": %q}}], "users": [{"name": "u", "user": {"token": %q}}],
"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": "mcpx"}}]}`, node, Certificate, token))
}
