package kube

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"mcpx.dev/mcpx/isolate/enginetest"
	"mcpx.dev/mcpx/isolate/testkit"
)

const (
	key    = dir + "/key.pem"
	admin  = "--kubeconfig=" + dir + "/admin"
	socket = dir + "/containerd.sock"
)

const containerdConfig = `version = 2
root = "` + dir + `/data"
state = "` + dir + `/exec"
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "` + socket + `"
[plugins."io.containerd.grpc.v1.cri"]
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
sandbox_image = "` + pauseImage + `"
cni = {bin_dir = "/usr/lib/cni", conf_dir = "` + dir + `/cni"}
`

const networkConfig = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [
{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + socket + `
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
failSwapOn: false
volumePluginDir: ` + dir + `/plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
nodeStatusUpdateFrequency: 2s
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDomain: cluster.local
clusterDNS: [` + node + `]
`

const dnsConfig = `cluster.local {
  bind ` + node + `
  kubernetes {
    kubeconfig ` + dir + `/admin c
  }
}
`

func start(t testing.TB) {
	token := rand.Text()
	kubeconfig(t, "admin", token)
	enginetest.Words(t, "openssl", "req", "-x509", "-newkey=rsa:2048", "-noenc", "-subj=/CN=test",
		"-addext=subjectAltName=IP:"+node+",DNS:"+proxyHost, "-keyout", key, "-out", Certificate)
	write(t, "cni/pods.conflist", networkConfig)

	daemon(t, "etcd", "--data-dir", dir+"/etcd", "--unsafe-no-fsync", "--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379")
	daemon(t, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--secure-port=443", "--advertise-address="+node, "--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file="+Certificate, "--tls-private-key-file="+key, "--authorization-mode=RBAC", "--kubelet-preferred-address-types=InternalIP",
		"--token-auth-file="+write(t, "tokens", token+",admin,admin,system:masters\n"),
		"--service-account-issuer=https://"+node, "--service-account-key-file="+key, "--service-account-signing-key-file="+key)
	daemon(t, "containerd", "--config", write(t, "containerd.toml", containerdConfig))
	Await(t, func() error { _, err := os.Stat(socket); return err })
	loadImages(t)
	Await(t, func() error { _, err := Try("", "get", "--raw=/readyz"); return err })
	daemon(t, "kube-controller-manager", admin, "--leader-elect=false", "--secure-port=0", "--root-ca-file="+Certificate, "--service-account-private-key-file="+key, "--kube-api-qps=200")
	daemon(t, "kube-scheduler", admin, "--leader-elect=false", "--secure-port=0")
	daemon(t, "kubelet", admin, "--config", write(t, "kubelet.yaml", kubeletConfig), "--node-ip="+node, "--hostname-override=node")
	daemon(t, "coredns", "-conf", write(t, "Corefile", dnsConfig))
	t.Cleanup(func() {
		if t.Failed() {
			said, _ := Try("", "get", "pods,events")
			t.Log(tail(said, 6000))
		}
	})
}

// stopped says that a daemon has ended, so that nothing waits for it.
var stopped atomic.Pointer[error]

// daemon starts a program, which ends with the PID namespace.
func daemon(t testing.TB, program string, args ...string) {
	log, err := os.Create(filepath.Join(dir, program+".log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(testkit.Peer(t, program), args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { stopped.Store(new(fmt.Errorf("%s ended: %w", program, cmd.Wait()))) }()
	t.Cleanup(func() {
		if said, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s's log ends:\n%s", program, tail(string(said), 1200))
		}
	})
}

func tail(text string, n int) string { return strings.TrimSpace(text[max(0, len(text)-n):]) }
