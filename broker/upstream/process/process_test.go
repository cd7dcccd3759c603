//go:build linux

package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/isolate/testkit"
	"mcpx.dev/mcpx/limits"
)

// litter is a wrapper whose children leave its session and ignore SIGTERM. It prints its temporary directory.
const litter = `trap '' TERM; mkdir -p "$TMPDIR/a/b"; chmod 500 "$TMPDIR/a"; (setsid sleep "$0" &); setsid sleep "$0" & echo "$TMPDIR"; wait`

func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "broker":
		server := &config.Server{Confine: os.Args[2] == "true", Env: map[string]string{"PATH": os.Getenv("PATH")}}
		p, err := NewSupervisor(os.Args[1]).Start(context.Background(), server, "sh", []string{"-c", litter, os.Args[3]}, unchanged)
		if err != nil {
			panic(err)
		}
		_, _ = io.Copy(os.Stdout, p.Stdout)
	case "hog":
		held := []byte(strings.Repeat("x", 20*limits.MiB))
		time.Sleep(time.Minute)
		os.Exit(int(held[0]))
	case "dial":
		fd, _ := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		fmt.Println(syscall.Connect(fd, &syscall.SockaddrUnix{Name: os.Args[1]}))
	case "rename":
		fmt.Println(syscall.Rename(os.Args[1], os.Args[2]))
	default:
		m.Run()
	}
}

func unchanged(text string) string { return text }

func newSupervisor(t *testing.T) *Supervisor {
	return NewSupervisor(testkit.Program(t, "cmd/mcpx-guest"))
}

func server(confined bool) *config.Server {
	self, _ := os.Executable()
	return &config.Server{Confine: confined, Env: map[string]string{"PATH": os.Getenv("PATH"), "SELF": self}}
}

func start(t *testing.T, s *Supervisor, server *config.Server, args ...string) *Process {
	t.Helper()
	p, err := s.Start(t.Context(), server, "sh", args, unchanged)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not so: %s", what)
		}
	}
}

// sleepers finds, on the host, the processes that sleep for a given time.
func sleepers(seconds string) (pids []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if text, _ := os.ReadFile(file); string(text) == "sleep\x00"+seconds+"\x00" {
			pids = append(pids, filepath.Base(filepath.Dir(file)))
		}
	}
	return pids
}

func uniqueSeconds() string { return fmt.Sprintf("100.%d", time.Now().UnixNano()) }

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, os.ErrNotExist)
}

func bothWays(t *testing.T, test func(t *testing.T, confined bool)) {
	t.Parallel()
	for _, confined := range []bool{true, false} {
		t.Run(fmt.Sprint("confined=", confined), func(t *testing.T) {
			t.Parallel()
			test(t, confined)
		})
	}
}

func firstLine(from io.Reader) string {
	line, _ := bufio.NewReader(from).ReadString('\n')
	return strings.TrimSpace(line)
}

func TestCloseLeavesNoProcessOrFile(t *testing.T) {
	bothWays(t, func(t *testing.T, confined bool) {
		mark := uniqueSeconds()
		p := start(t, newSupervisor(t), server(confined), "-c", litter, mark)
		temp := firstLine(p.Stdout)
		eventually(t, "both children run", func() bool { return len(sleepers(mark)) == 2 && !missing(temp+"/a/b") })
		p.Close()
		if left := sleepers(mark); left != nil || !missing(temp) {
			t.Errorf("processes %v are left; %s is gone: %v", left, temp, missing(temp))
		}
	})
}

func TestKillingTheBrokerLeavesNoProcessOrFile(t *testing.T) {
	bothWays(t, func(t *testing.T, confined bool) {
		mark := uniqueSeconds()
		broker := exec.CommandContext(t.Context(), os.Args[0], testkit.Program(t, "cmd/mcpx-guest"), fmt.Sprint(confined), mark)
		broker.Env = append(os.Environ(), "ROLE=broker")
		out, _ := broker.StdoutPipe()
		if err := broker.Start(); err != nil {
			t.Fatal(err)
		}
		temp := firstLine(out)
		eventually(t, "both children run", func() bool { return len(sleepers(mark)) == 2 && !missing(temp+"/a/b") })
		_, _ = broker.Process.Kill(), broker.Wait()
		eventually(t, "all is gone", func() bool { return sleepers(mark) == nil && missing(temp) })
	})
}

func TestAnExitIsSeenThoughAChildHoldsTheOutput(t *testing.T) {
	bothWays(t, func(t *testing.T, confined bool) {
		p := start(t, newSupervisor(t), server(confined), "-c", "sleep 100 & echo the reason >&2; exit 3")
		if err := p.Err(); err == nil || err.Error() != "it exited with status 3; its standard error ends:\nthe reason" {
			t.Error(err)
		}
	})
}

func TestMemoryIsBoundedOverAllProcesses(t *testing.T) {
	bothWays(t, func(t *testing.T, confined bool) {
		s, bounded := newSupervisor(t), server(confined)
		bounded.Pool.Memory = 64 * limits.MiB
		if err := start(t, s, bounded, "-c", `ROLE=hog "$SELF" & sleep 0.5`).Err(); err != nil {
			t.Errorf("one process within the limit: %v", err)
		}
		err := start(t, s, bounded, "-c", `for i in 1 2 3 4; do ROLE=hog setsid "$SELF" & done; wait`).Err()
		if err == nil || !strings.Contains(err.Error(), `more than its "memory" of 64MiB`) {
			t.Errorf("four of them: %v", err)
		}
	})
}

func TestAFailedStartNamesItsCause(t *testing.T) {
	bothWays(t, func(t *testing.T, confined bool) {
		lost := server(confined)
		lost.Cwd = "/no/such/directory"
		for command, tc := range map[string]struct {
			server *config.Server
			want   string
		}{
			"no-such-command": {server(confined), `"no-such-command" is not on its PATH`},
			"/etc/passwd":     {server(confined), "permission denied"},
			"sh":              {lost, "working directory /no/such/directory: no such file"},
		} {
			if _, err := newSupervisor(t).Start(t.Context(), tc.server, command, nil, unchanged); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("%s: %v", command, err)
			}
		}
	})
}

func TestSweepRemovesOnlyWhatNoBrokerHolds(t *testing.T) {
	s := &Supervisor{temps: filepath.Join(t.TempDir(), "temps")}
	var dirs [2]*os.File
	for i := range dirs {
		var err error
		if dirs[i], err = s.makeTemp(); err != nil {
			t.Fatal(err)
		}
		write(t, dirs[i].Name()+"/profile", "cookies")
	}
	defer dirs[0].Close()
	dirs[1].Close()
	eventually(t, "the abandoned directory is swept", func() bool { s.sweep(); return missing(dirs[1].Name()) })
	if missing(dirs[0].Name()) {
		t.Error("a directory in use was swept")
	}
}

func TestNoPartOfASecretSurvivesTheCut(t *testing.T) {
	const secret = "SECRET-SECRET-SECRET"
	rapid.Check(t, func(t *rapid.T) {
		tail := NewTail(func(text string) string { return strings.ReplaceAll(text, secret, "[gone]") })
		fmt.Fprint(tail, strings.Repeat("a", rapid.IntRange(0, 3*kept).Draw(t, "before")), secret[:7])
		fmt.Fprint(tail, secret[7:], strings.Repeat("b", rapid.IntRange(quoted-30, quoted).Draw(t, "after")))
		if text := tail.String(); strings.ContainsAny(text, secret) || len(text) > quoted+len("…") {
			t.Fatalf("%.40q, %d bytes", text, len(text))
		}
	})
}
