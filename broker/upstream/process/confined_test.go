//go:build linux

package process

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/isolate/confine"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// shell starts a shell in dir, and gives a function that runs a line in it.
func shell(t *testing.T, s *Supervisor, confined bool, dir string) func(line string) string {
	server := server(confined)
	server.Cwd = dir
	p := start(t, s, server)
	replies := bufio.NewReader(p.Stdout)
	return func(line string) string {
		fmt.Fprintf(p.Stdin, "(%s) 2>&1; printf '\\0'\n", line)
		reply, err := replies.ReadString(0)
		if err != nil {
			t.Fatalf("%s: %v", line, p.Err())
		}
		return strings.TrimSpace(strings.TrimSuffix(reply, "\x00"))
	}
}

func listen(t *testing.T, address string) {
	l, err := net.Listen("unix", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
}

func TestProtectedPathsAreOutOfReach(t *testing.T) {
	bothWays(t, func(t *testing.T, confined bool) {
		home, _ := os.MkdirTemp("", "home")
		t.Cleanup(func() { os.RemoveAll(home) })
		for _, file := range []string{"local/state/secrets", "token", "project/.mcpx/policy.yaml", "dotfiles/mcpx/config.json", "project/notes", "notes"} {
			write(t, home+"/"+file, "text")
		}
		_ = os.Symlink("dotfiles", home+"/config")
		_ = os.Symlink("unmade/mcpx/absent", home+"/dangling")
		listen(t, home+"/socket")
		s := newSupervisor(t)
		s.Protect(confine.Paths{
			Hidden:   []string{home + "/local/state", home + "/local/state/secrets", home + "/token", home + "/socket", home + "/absent", home + "/dangling"},
			ReadOnly: []string{home + "/project/.mcpx/policy.yaml", home + "/config/mcpx", home + "/unmade/mcpx/"},
		})
		run := shell(t, s, confined, home)
		for _, tc := range []struct{ line, allowed, refused string }{
			{"cat local/state/secrets", "text", "Permission denied"},
			{"cat token", "text", "Permission denied"},
			{"chmod 600 token", "", "Read-only file system"},
			{"ln token link", "", "Invalid cross-device link"},
			{`ROLE=dial "$SELF" socket`, "<nil>", "permission denied"},
			{"echo x >project/.mcpx/policy.yaml", "", "Read-only file system"},
			{"touch config/mcpx/policy.yaml", "", "Read-only file system"},
			{"mkdir -p unmade/mcpx; touch unmade/mcpx/config.json", "", "Read-only file system"},
			{"echo x >dangling", "", "Read-only file system"},
			{"rm dangling", "", "Device or resource busy"},
			{"cat project/.mcpx/policy.yaml >/dev/null && echo read", "read", "read"},
			{`ROLE=rename "$SELF" notes project/moved`, "<nil>", "<nil>"},
			{"rm project/.mcpx/policy.yaml", "", "Device or resource busy"},
			{"mv project/.mcpx project/aside", "", "Device or resource busy"},
			{"mv local aside", "", "Device or resource busy"},
			{"rm config", "", "Device or resource busy"},
			{"mv dotfiles elsewhere", "", "Device or resource busy"},
			{fmt.Sprintf("test -e /proc/%d/fd/0 && echo seen || echo unseen", os.Getpid()), "seen", "unseen"},
		} {
			if got := run(tc.line); confined && !strings.Contains(got, tc.refused) || !confined && got != tc.allowed {
				t.Errorf("%s: %q", tc.line, got)
			}
		}
	})
}

func TestProtectionFollowsTheHostsChanges(t *testing.T) {
	t.Parallel()
	home, s := t.TempDir(), newSupervisor(t)
	write(t, home+"/config", "old")
	write(t, home+"/learned", "text")
	s.Protect(confine.Paths{Hidden: []string{home + "/config", home + "/later"}})
	run := shell(t, s, true, home)
	if got := run("cat learned"); got != "text" {
		t.Fatal(got)
	}
	write(t, home+"/saved", "new")
	if err := os.Rename(home+"/saved", home+"/config"); err != nil {
		t.Fatal(err)
	}
	write(t, home+"/later", "text")
	s.Protect(confine.Paths{Hidden: []string{home + "/learned"}})
	for _, file := range []string{"config", "later", "learned"} {
		eventually(t, file+" is hidden", func() bool { return strings.Contains(run("cat "+file), "Permission denied") })
	}
}

func TestServersDoNotSeeEachOthersFiles(t *testing.T) {
	bothWays(t, func(t *testing.T, confined bool) {
		s := newSupervisor(t)
		cookies := shell(t, s, true, "/")(`echo text >"$TMPDIR/cookies"; echo "$TMPDIR/cookies"`)
		if got := shell(t, s, confined, "/")("cat " + cookies); confined && !strings.Contains(got, "No such file") || !confined && got != "text" {
			t.Error(got)
		}
	})
}

func TestAnAbstractSessionBusIsOutOfReach(t *testing.T) {
	t.Parallel()
	address := "@mcpx-test-" + uniqueSeconds()
	listen(t, address)
	s, dial := newSupervisor(t), `ROLE=dial "$SELF" `+address
	if got := shell(t, s, true, "/")(dial); got != "<nil>" {
		t.Errorf("the control: %s", got)
	}
	s.Protect(confine.Paths{AbstractSockets: true})
	p, err := s.Start(t.Context(), server(true), "sh", []string{"-c", dial}, unchanged)
	if err != nil { // a kernel that cannot do it must refuse to start the server
		if !strings.Contains(err.Error(), "Landlock") || !strings.Contains(err.Error(), `"confine": false`) {
			t.Error(err)
		}
		return
	}
	defer p.Close()
	if got := firstLine(p.Stdout); got != "operation not permitted" {
		t.Error(got)
	}
}

func TestTheKernelShowsAServerWithNoPrivilege(t *testing.T) {
	t.Parallel()
	mark := uniqueSeconds()
	start(t, newSupervisor(t), server(true), "-c", "exec sleep "+mark)
	eventually(t, "it runs", func() bool { return sleepers(mark) != nil })
	proc := "/proc/" + sleepers(mark)[0]
	status, _ := os.ReadFile(proc + "/status")
	const none = ":\t0000000000000000\n"
	for _, want := range []string{"CapInh" + none, "CapPrm" + none, "CapEff" + none, "CapBnd" + none, "CapAmb" + none, "NoNewPrivs:\t1\n", fmt.Sprintf("Uid:\t%d\t", os.Getuid())} {
		if !strings.Contains(string(status), want) {
			t.Errorf("%q is not in\n%s", want, status)
		}
	}
	for namespace, shared := range map[string]bool{"user": false, "mnt": false, "pid": false, "net": true} {
		ours, _ := os.Readlink("/proc/self/ns/" + namespace)
		if theirs, err := os.Readlink(proc + "/ns/" + namespace); err != nil || (ours == theirs) != shared {
			t.Errorf("the %s namespace: ours %s, its %s, %v", namespace, ours, theirs, err)
		}
	}
	eventually(t, "it has its three descriptors only", func() bool { fds, _ := os.ReadDir(proc + "/fd"); return len(fds) == 3 })
	run := shell(t, newSupervisor(t), true, "/")
	if got := run("cat /proc/1/environ"); !strings.Contains(got, "Permission denied") {
		t.Errorf("the warden is open to its server: %q", got)
	}
	if got := run("test -w /proc/sys/kernel/core_pattern || echo closed"); got != "closed" {
		t.Error("the kernel's settings are writable")
	}
}

func TestAModeThatTheServerCanChangeBackUncoversNothing(t *testing.T) {
	t.Parallel()
	home, s := t.TempDir(), newSupervisor(t)
	write(t, home+"/closed/token", "text")
	write(t, home+"/fixed/mcpx/policy", "text")
	for dir, mode := range map[string]os.FileMode{home + "/closed": 0, home + "/fixed": 0o500} {
		_ = os.Chmod(dir, mode)
		defer os.Chmod(dir, 0o700) //nolint:errcheck // removing it would fail
	}
	s.Protect(confine.Paths{Hidden: []string{home + "/closed/token"}, ReadOnly: []string{home + "/fixed/mcpx/policy"}})
	got := shell(t, s, true, home)("chmod 700 closed fixed; cat closed/token; mv fixed/mcpx fixed/aside")
	if !strings.Contains(got, "Permission denied") || !strings.Contains(got, "Device or resource busy") {
		t.Error(got)
	}
}
