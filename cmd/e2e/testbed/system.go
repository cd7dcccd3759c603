package testbed

import (
	"encoding/json"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// System is a system broker in the foreground, with its files in a bed of its own.
type System struct {
	*Bed
	Etc, Socket string
	Daemon      *exec.Cmd
}

// NewSystem prepares a system broker that runs as a Unix account, or with "" as the test's own user.
func NewSystem(t testing.TB, account string, servers Object, policy string) *System {
	b := NewAs(t, account)
	s := &System{Bed: b, Etc: filepath.Join(b.Project, "etc"), Socket: filepath.Join(b.Project, "mcpx.sock")}
	config, _ := json.Marshal(Object{"mcpServers": servers})
	s.Write("etc/config.json", string(config))
	s.Write("etc/policy.yaml", policy)
	s.Env = append(s.Env, "MCPX_SOCKET="+s.Socket, "MCPX_CACHE_DIR="+filepath.Join(b.Home, "cache"))
	s.Daemon = s.Command("daemon", "--system", "--system-dir", s.Etc)
	return s
}

// Up starts the broker with further flags, and waits until it answers. It is killed when the test ends.
func (s *System) Up(flags ...string) *System {
	s.T.Helper()
	s.Daemon.Args = append(s.Daemon.Args, flags...)
	wait := s.Start(s.Daemon)
	s.T.Cleanup(func() {
		s.Run("stop")
		_ = s.Daemon.Process.Kill()
		if out := wait(); s.T.Failed() {
			s.T.Logf("the broker's log ends:\n%s", out.Stderr[max(0, len(out.Stderr)-3000):])
		}
	})
	Eventually(s.T, "the system broker answers", func() bool {
		_, err := os.Stat(s.Socket)
		return err == nil && s.Run("status").Code == 0
	})
	return s
}

// User makes a bed for a Unix account that uses the system broker.
func (s *System) User(account string) *Bed {
	b := NewAs(s.T, account)
	b.Env, b.keepsBroker = append(b.Env, "MCPX_SOCKET="+s.Socket), true
	return b
}

// NewAs is New for a Unix account, whose commands only root can start.
func NewAs(t testing.TB, account string) *Bed {
	t.Helper()
	b := New(t)
	if account == "" {
		return b
	}
	found, err := user.Lookup(account)
	if err != nil || os.Geteuid() != 0 {
		t.Fatalf("this test runs as root, with the accounts that .ci/install makes (%v)", err)
	}
	uid, _ := strconv.Atoi(found.Uid)
	gid, _ := strconv.Atoi(found.Gid)
	b.As = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	for _, dir := range []string{filepath.Dir(b.Home), b.Home, b.Project} {
		if err := os.Chown(dir, uid, gid); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Chmod(filepath.Dir(b.Home), 0o755); err != nil {
		t.Fatal(err)
	}
	return b
}
