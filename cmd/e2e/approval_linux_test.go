package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/audit"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

// approvalTerminal is a command with a terminal of its own. Its standard output is a pipe.
type approvalTerminal struct {
	t      *testing.T
	master *os.File
	screen *bufio.Reader
	wait   func() (stdout string, code int)
}

func approvalRun(t *testing.T, b *testbed.Bed, stdin string, args ...string) *approvalTerminal {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { master.Close() })
	var number int
	raw, _ := master.SyscallConn() // Fd would turn deadlines off
	_ = raw.Control(func(fd uintptr) {
		_ = unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0)
		number, _ = unix.IoctlGetInt(int(fd), unix.TIOCGPTN)
	})
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer slave.Close()
	var stdout bytes.Buffer
	cmd := b.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, &stdout, slave
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_ = master.SetReadDeadline(time.Now().Add(time.Minute))
	return &approvalTerminal{t, master, bufio.NewReader(master), func() (string, int) {
		_ = cmd.Wait()
		return stdout.String(), cmd.ProcessState.ExitCode()
	}}
}

// until gives what the terminal showed, up to some text.
func (a *approvalTerminal) until(text string) string {
	a.t.Helper()
	var shown []byte
	for !bytes.HasSuffix(shown, []byte(text)) {
		c, err := a.screen.ReadByte()
		if err != nil {
			a.t.Fatalf("%v before %q; the terminal showed %q", err, text, shown)
		}
		shown = append(shown, c)
	}
	return string(shown)
}

func (a *approvalTerminal) question() string  { return a.until("[r]un: ") }
func (a *approvalTerminal) press(keys string) { _, _ = a.master.WriteString(keys) }

func approvalBed(t *testing.T) *testbed.Bed {
	t.Parallel()
	b := testbed.WithFixture(t)
	b.Write(".mcpx/policy.yaml", `rules:
- {name: careful, tools: [t.echo], effect: ask, reason: It echoes.}
- {name: two-people, tools: [t.delete], effect: ask, approvers: ["group:oncall", "uid:`+fmt.Sprint(os.Getuid())+`"]}`)
	return b
}

func approvalsWaiting(b *testbed.Bed, n int) (waiting []api.Approval) {
	testbed.Eventually(b.T, fmt.Sprint(n, " calls wait"), func() bool {
		waiting = testbed.Decode[[]api.Approval](b.T, b.Must("approvals", "list", "--json"))
		return len(waiting) == n
	})
	return waiting
}

func TestParallelCallsAreAskedAboutAtATerminalAndNothingIsReplayed(t *testing.T) {
	b := approvalBed(t)
	term := approvalRun(t, b, `await t.count()
		const all = await Promise.all([1, 2, 3].map(id => t.echo({id, text: "<\x9b2J\u202e"}).then(r => r.id, e => e.kind)))
		return [all, (await t.count()).n]`, "exec", "-")
	for range 3 {
		shown := term.question()
		if !strings.Contains(shown, `"text":"<\u009b2J\u202e"`) || !strings.Contains(shown, "rule careful") {
			t.Errorf("the question is %q", shown)
		}
		if strings.Contains(shown, `"id":2`) {
			term.press("what?\n")
			term.question()
			term.press("\n")
		} else {
			term.press("y\n")
		}
	}
	if stdout, code := term.wait(); stdout != `[[1,"denied",3],2]`+"\n" || code != 0 {
		t.Errorf("got %q and exit %d", stdout, code)
	}
	for _, r := range auditRecords(b, "--rule", "careful") {
		if len(r.AnsweredBy) != 1 || (r.Status == "denied") != strings.Contains(string(r.Args), `"id":2`) {
			t.Errorf("got %+v", r)
		}
	}
}

func TestOneAnswerCanCoverARunWithNoDaemon(t *testing.T) {
	term := approvalRun(t, approvalBed(t), "", "exec", "--no-daemon", `await Promise.all([t.echo({}), t.echo({})]); return await t.echo({last: true})`)
	term.question()
	term.press("r\n")
	if stdout, _ := term.wait(); stdout != `{"last":true}`+"\n" {
		t.Errorf("got %q", stdout)
	}
}

func TestACallIsAnsweredFromAnotherTerminalAndItsWaitIsNotTimed(t *testing.T) {
	b := approvalBed(t)
	b.Must("call", "t.count")
	watcher := b.Command("approvals", "list", "--watch", "--json")
	watched, _ := watcher.StdoutPipe()
	if err := watcher.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = watcher.Process.Signal(os.Interrupt), watcher.Wait() }()
	lines := bufio.NewScanner(watched)
	next := func() string {
		lines.Scan()
		return testbed.Decode[api.Approval](t, lines.Text()).ID
	}

	term := approvalRun(t, b, "", "exec", "--timeout", "2s", `console.log((await t.echo({a: 1})).a); await t.echo({a: 2})`)
	term.question()
	time.Sleep(2100 * time.Millisecond) // past the timeout
	b.Must("approvals", "approve", next())
	term.question()
	b.Must("approvals", "deny", next(), "--reason", "once is enough")
	term.until("once is enough")
	if stdout, code := term.wait(); stdout != "1\n" || code != api.ExitDenied {
		t.Errorf("got %q and exit %d", stdout, code)
	}
}

func TestACallWaitsForApproversAndItsCallerCannotAnswer(t *testing.T) {
	b := approvalBed(t)
	term := approvalRun(t, b, "", "call", "t.delete")
	id := approvalsWaiting(b, 1)[0].ID
	term.until("mcpx approvals approve " + id)
	if out := b.Run("approvals", "approve", id); out.Code != api.ExitDenied || !strings.Contains(out.Stderr, "never the one who made it") {
		t.Errorf("got %+v", out)
	}
	term.press("\x03")
	if _, code := term.wait(); code != api.ExitInterrupted {
		t.Errorf("exit %d", code)
	}
	approvalsWaiting(b, 0)
	if slices.ContainsFunc(auditRecords(b), func(r audit.Record) bool { return r.Type == audit.Result }) {
		t.Error("the call was sent")
	}
}
