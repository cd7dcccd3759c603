package kube

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/images/imagetest"
	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/engine"
	"mcpx.dev/mcpx/isolate/testkit"
)

const (
	// Image is mcpx's, as `make image` writes it.
	Image = "localhost/mcpx:test"
	// Endpoint leads to the proxies.
	Endpoint = "https://" + proxyHost + ":8443"
	// Volume holds the brokers' volume, which they see at /var/lib/mcpx.
	Volume = dir + "/volume"

	proxyHost  = "proxies.mcpx.svc.cluster.local"
	pauseImage = "localhost/pause:test"
	proxyImage = "localhost/haproxy:test"
)

func loadImages(t testing.TB) {
	for _, program := range []string{"cmd/mcpx", "cmd/mcpx-guest"} {
		testkit.Program(t, program)
	}
	own, err := exec.Command(testkit.Program(t, "images/pack"), Image, filepath.Dir(testkit.Program(t, "cmd/mcpxd")), runtime.GOARCH).Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, archive := range [][]byte{own, imageOf(t, pauseImage, "sleep", "infinity"), imageOf(t, proxyImage, "haproxy")} {
		load := exec.Command(testkit.Peer(t, "ctr"), "--address", socket, "--namespace=k8s.io", "images", "import", "-")
		load.Stdin = bytes.NewReader(archive)
		if out, err := load.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
}

// imageOf makes an image of one of this host's programs.
func imageOf(t testing.TB, name, program string, args ...string) []byte {
	source := testkit.Peer(t, program)
	libraries, err := images.Libraries(source)
	var files bytes.Buffer
	if err == nil {
		err = engine.WriteRoot(&files, "", append(libraries, isolate.Mount{Source: source, Target: "/bin/" + program}))
	}
	if err != nil {
		t.Fatal(err)
	}
	config := ocispec.ImageConfig{Entrypoint: append([]string{program}, args...), Env: []string{"PATH=/bin", images.LibraryPath}, StopSignal: "SIGUSR1"}
	return imagetest.New(ocispec.Image{Config: config}, files.Bytes()).Archive(name)
}

const overlay = `resources: [base, volume.yaml]
namespace: mcpx
images: [{name: mcpx, newName: localhost/mcpx, newTag: test}, {name: haproxy, newName: localhost/haproxy, newTag: test}]
secretGenerator: [{name: mcpx-tls, type: kubernetes.io/tls, files: [tls.crt=` + Certificate + `, tls.key=` + key + `]}]
configMapGenerator: [{name: mcpx, behavior: merge, files: [config.json, policy.yaml]}]
replicas: [{name: broker, count: %d}, {name: proxy, count: %d}]
# Requests would not all fit a small machine.
patches: [{target: {kind: StatefulSet}, patch: '[{"op": "replace", "path": "/spec/template/spec/containers/0/resources/requests/cpu", "value": "10m"}]'}]
`

const volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: state},
spec: {accessModes: [ReadWriteMany], capacity: {storage: 20Gi}, claimRef: {namespace: mcpx, name: state}, hostPath: {path: ` + Volume + `}}}`

// Install applies the shipped manifests, with this many brokers and this config and policy. It returns once pods can be made.
func Install(t testing.TB, brokers int, config, policy string) {
	top := filepath.Dir(write(t, "overlay/kustomization.yaml", fmt.Sprintf(overlay, brokers, min(brokers, 2))))
	write(t, "overlay/volume.yaml", volume)
	write(t, "overlay/config.json", config)
	write(t, "overlay/policy.yaml", policy)
	for _, err := range []error{
		os.CopyFS(top+"/base", os.DirFS(filepath.Join(testkit.Checkout(), "docs/deploy/kubernetes"))), os.MkdirAll(Volume, 0o777), os.Chmod(Volume, 0o777),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if out, err := Try(Ctl(t, "kustomize", "--load-restrictor=LoadRestrictionsNone", top), "apply", "--warnings-as-errors", "--filename=-"); err != nil {
		t.Fatal(err, out)
	}
	Await(t, func() error { _, err := Try("", "get", "serviceaccount/default", "node/node"); return err })
	Ctl(t, "wait", "--for=condition=Ready", "--timeout=2m", "node/node")
}

// AwaitReplicas waits until both proxies count this many healthy brokers.
func AwaitReplicas(t testing.TB, brokers int) {
	Await(t, func() error { // a proxy takes a new broker for healthy until its first check
		if ready, _ := Try("", "get", "statefulset/broker", "--output=jsonpath={.status.readyReplicas}"); ready != fmt.Sprint(brokers) {
			return fmt.Errorf("%q brokers are ready", ready)
		}
		proxies, err := net.LookupHost(proxyHost)
		if len(proxies) != 2 {
			return fmt.Errorf("the proxies are %v: %w", proxies, err)
		}
		for _, proxy := range proxies {
			reply, err := http.Get("http://" + proxy + ":8080/healthy-brokers")
			if err != nil {
				return err
			}
			count, _ := io.ReadAll(reply.Body)
			if reply.Body.Close(); string(count) != fmt.Sprint(brokers) {
				return fmt.Errorf("a proxy counts %s brokers", count)
			}
		}
		return nil
	})
}
