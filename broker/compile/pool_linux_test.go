package compile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcpx.dev/mcpx/broker/api"
)

// usedHelper gives the helper that the next compile will get.
func usedHelper(t *testing.T, c *Compiler) *helper {
	mustCompile(t, c, Request{Source: "'first'"})
	c.helpers.mu.Lock()
	defer c.helpers.mu.Unlock()
	if len(c.helpers.idle) == 0 {
		t.Fatal("no helper was kept")
	}
	return c.helpers.idle[0]
}

func newPatientCompiler(t *testing.T) *Compiler {
	c := newCompiler(t)
	c.helpers.retireAfter = time.Hour
	return c
}

func signal(t *testing.T, h *helper, signal syscall.Signal) {
	if err := h.process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

func TestHelperIsConfined(t *testing.T) {
	h := usedHelper(t, newPatientCompiler(t))
	read := func(name string) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", h.process.Pid, name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	state := read("status") + read("limits")
	for _, want := range []string{"NoNewPrivs: 1", "Seccomp: 2", fmt.Sprint("Max data size ", memoryLimit), "Max core file size 0"} {
		if !strings.Contains(state, want) {
			t.Errorf("no %q in %s", want, state)
		}
	}
	if environment := read("environ"); environment != "" {
		t.Errorf("its environment is %q", environment)
	}
}

func TestStuckCompilesHoldUpNoOther(t *testing.T) {
	c := newPatientCompiler(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stuck []*helper
	ended := make(chan error)
	for range lanes {
		h, err := startHelper(t.Context(), c.helpers.program, nil)
		if err != nil {
			t.Fatal(err)
		}
		signal(t, h, syscall.SIGSTOP)
		c.helpers.keep(h)
		stuck = append(stuck, h)
	}
	for range stuck {
		go func() {
			_, err := c.Compile(ctx, "alice", Request{Source: "'stuck'"})
			ended <- err
		}()
	}
	for waiting := true; waiting; time.Sleep(time.Millisecond) {
		c.helpers.mu.Lock()
		waiting = len(c.helpers.idle) > 0
		c.helpers.mu.Unlock()
	}
	mustCompile(t, c, Request{Source: "'quick'"})
	cancel()
	for _, h := range stuck {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		<-h.gone
	}
}

func TestMemoryLimit(t *testing.T) {
	c := newPatientCompiler(t)
	c.helpers.timeLimit = time.Minute
	// The compiler works out an enum's values, and each of these is twice as long as the one before.
	source := `enum E { M0 = "x"`
	for i := range 40 {
		source += fmt.Sprintf(", M%d = M%d + M%[2]d", i+1, i)
	}
	_, err := c.Compile(t.Context(), "alice", Request{Source: source + "}"})
	if failure, _ := errors.AsType[*api.Failure](err); failure == nil || !strings.Contains(failure.Message, "of memory to compile") {
		t.Errorf("got %v", err)
	}
	mustCompile(t, c, Request{Source: "[" + strings.Repeat("{a:1},", 170_000) + "]"})
}

func TestTimeLimit(t *testing.T) {
	c := newPatientCompiler(t)
	h := usedHelper(t, c)
	signal(t, h, syscall.SIGSTOP)
	c.helpers.timeLimit = time.Millisecond
	_, err := c.Compile(t.Context(), "alice", Request{Source: "2"})
	if failure, _ := errors.AsType[*api.Failure](err); failure == nil || failure.Message != "the script took more than 1ms to compile" {
		t.Errorf("got %v", err)
	}
	<-h.gone
}

func TestHelperThatDiedIdleIsReplaced(t *testing.T) {
	c := newPatientCompiler(t)
	h := usedHelper(t, c)
	signal(t, h, syscall.SIGKILL)
	<-h.gone
	mustCompile(t, c, Request{Source: "2"})
}

func TestHelpersEnd(t *testing.T) {
	for name, end := range map[string]func(*Compiler, *helper){
		"when closed":          func(c *Compiler, _ *helper) { c.Close() },
		"when the broker dies": func(_ *Compiler, h *helper) { h.questions.Close() },
		"when idle": func(c *Compiler, _ *helper) {
			c.helpers.idleTimeout = time.Millisecond
			c.helpers.keep(c.helpers.takeIdle())
		},
	} {
		c := newPatientCompiler(t)
		h := usedHelper(t, c)
		end(c, h)
		select {
		case <-h.gone:
		case <-time.After(idleTimeout / 2):
			t.Errorf("the helper did not end %s", name)
		}
	}
}
