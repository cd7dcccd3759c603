package process

import (
	"fmt"
	"strings"
	"sync"
	"syscall"

	"mcpx.dev/mcpx/limits"
)

// Exit is how a program ended.
type Exit struct {
	Code   int
	Signal syscall.Signal // zero unless one ended it
	Memory int64          // the limit, if it was ended for passing it
	Stderr string         // the tail, redacted
}

func (e *Exit) Error() string {
	how := fmt.Sprintf("it exited with status %d", e.Code)
	if e.Memory > 0 {
		how = fmt.Sprintf(`it was stopped for using more than its "memory" of %s`, limits.FormatSize(e.Memory))
	} else if e.Signal != 0 {
		how = fmt.Sprintf("it was ended by signal %d (%v)", e.Signal, e.Signal)
	}
	return how + quote(e.Stderr)
}

// Quote adds the tail of standard error to an error.
func Quote(err error, stderr string) error { return fmt.Errorf("%w%s", err, quote(stderr)) }

func quote(stderr string) string {
	if stderr == "" {
		return ""
	}
	return "; its standard error ends:\n" + stderr
}

const (
	quoted = 2 << 10
	// kept is far more than is quoted, so that a secret which straddles the cut is still whole when it is redacted.
	kept = 32 << 10
)

// Tail is a writer that never blocks and keeps only the end of what it is given.
type Tail struct {
	redact func(string) string

	mu   sync.Mutex
	text []byte
}

// NewTail makes a Tail whose text passes through redact.
func NewTail(redact func(string) string) *Tail { return &Tail{redact: redact} }

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > 2*kept {
		t.text = t.text[:copy(t.text, t.text[len(t.text)-kept:])]
	}
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	text := string(t.text)
	t.mu.Unlock()
	if text = strings.TrimSpace(t.redact(text)); len(text) > quoted {
		text = "…" + text[len(text)-quoted:]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
