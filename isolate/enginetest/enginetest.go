// Package enginetest starts real container engines for tests: rootless, on sockets of their own,
// touching no cgroup, sysctl or firewall of the host.
package enginetest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcpx.dev/mcpx/isolate/testkit"
)

// Docker runs dockerd until the test ends, and gives its DOCKER_HOST.
func Docker(t testing.TB) string {
	t.Helper()
	dir := shortDir(t)
	socket := filepath.Join(dir, "docker.sock")
	write(t, filepath.Join(dir, "daemon.json"), "{}")
	start(t, dir, socket, testkit.Peer(t, "dockerd"), "--rootless", "--iptables=false", "--ip-forward=false", "--ip-masq=false", "--bridge=none",
		"--config-file", filepath.Join(dir, "daemon.json"), "--data-root=/run/data", "--exec-root=/run/exec", "--pidfile=/run/dockerd.pid", "--host=unix://"+socket)
	return "unix://" + socket
}

// Containerd runs containerd until the test ends, and gives its CONTAINERD_ADDRESS.
func Containerd(t testing.TB) string {
	t.Helper()
	dir := shortDir(t)
	socket := filepath.Join(dir, "containerd.sock")
	write(t, filepath.Join(dir, "config.toml"), fmt.Sprintf(`version = 2
root = "/run/data"
state = "/run/exec"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc.address = %q
`, socket))
	start(t, dir, socket, testkit.Peer(t, "containerd"), "--config", filepath.Join(dir, "config.toml"))
	return socket
}

// shortDir is a temporary directory whose path leaves room for a socket's name.
func shortDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "engine")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func write(t testing.TB, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// start runs an engine under rootlesskit. Its processes are in a PID namespace and its data on
// a private /run, so nothing of it outlasts the test.
func start(t testing.TB, dir, socket string, engine ...string) {
	t.Helper()
	if os.Getuid() == 0 {
		t.Fatal("engines are tested rootless; run this with .ci/as-user")
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	// The copy of /run has links to the host's engines, which this one must not find.
	const script = `rm -f /run/docker /run/docker.sock /run/containerd /run/runc && mkdir /run/self && exec "$@"`
	cmd := exec.Command(testkit.Peer(t, "rootlesskit"), append([]string{"--state-dir", filepath.Join(dir, "kit"),
		"--net=host", "--pidns", "--copy-up=/etc", "--copy-up=/run", "sh", "-c", script, "sh"}, engine...)...)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, "XDG_RUNTIME_DIR=/run/self"}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		<-ended
	})
	for deadline := time.After(time.Minute); ; {
		if conn, err := net.Dial("unix", socket); err == nil {
			conn.Close()
			return
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		said, _ := os.ReadFile(log.Name())
		t.Fatalf("%s did not start:\n%s", engine[0], said)
	}
}

// Words runs an engine's own command, and gives the words that it prints.
func Words(t testing.TB, program string, args ...string) []string {
	t.Helper()
	var complaint strings.Builder
	cmd := exec.Command(testkit.Peer(t, program), args...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", cmd, err, &complaint)
	}
	return strings.Fields(string(out))
}

// Backends are the engines that this host can run.
func Backends() []string {
	if CrunRefuses() {
		return []string{"runc", "runsc", "containerd", "docker"}
	}
	return []string{"runc", "crun", "runsc", "containerd", "docker"}
}

// CrunRefuses reports whether this host mounts cgroups v1 and v2 together, which crun will not work with.
func CrunRefuses() bool {
	controllers, _ := os.ReadFile("/sys/fs/cgroup/unified/cgroup.controllers")
	return strings.TrimSpace(string(controllers)) != ""
}

// Env starts a backend's daemon, if it has one, and gives the settings that point a broker at it.
func Env(t testing.TB, backend string) []string {
	switch backend {
	case "docker":
		return []string{"DOCKER_HOST=" + Docker(t)}
	case "containerd":
		return []string{"CONTAINERD_ADDRESS=" + Containerd(t)}
	}
	return nil
}
