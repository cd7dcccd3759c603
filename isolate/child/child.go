// Package child runs a guest as a child process and holds it to its limits from outside.
// The native backend does so from the broker; under an engine, the container's first process does.
package child

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"mcpx.dev/mcpx/isolate/wire"
)

// Channel is the descriptor on which a guest finds its socket.
const Channel = 3

// Frames between a backend and its guest, before wire.Ready.
const (
	// Setup carries what a native guest is to build.
	Setup wire.Type = 32 + iota
	// Failed takes the place of wire.Ready. Its head is the step, its body the error, and its id an errno.
	Failed
)

// StepError says which step of making a container failed.
type StepError struct {
	Step    string
	Message string
	Errno   syscall.Errno // 0 if the kernel gave none
}

func (e *StepError) Error() string { return e.Step + ": " + e.Message }

// Step names the step at which err happened, unless err is nil or names one already.
func Step(step string, err error) error {
	if err == nil {
		return nil
	}
	return asStep(step, err)
}

func asStep(step string, err error) *StepError {
	failure := &StepError{Step: step, Message: err.Error()}
	if !errors.As(err, &failure) {
		errors.As(err, &failure.Errno)
	}
	return failure
}

// Report sends err in place of wire.Ready.
func Report(out io.Writer, err error) error {
	failure := asStep("starting the guest", err)
	return wire.NewWriter(out).Write(wire.Frame{Type: Failed, ID: uint32(failure.Errno), Head: []byte(failure.Step), Body: []byte(failure.Message)})
}

// AwaitReady consumes a guest's first frame, and nothing after it. A guest that reports a failure gives a *StepError.
func AwaitReady(in io.Reader) error {
	const longest = 16 << 10
	bounded := &io.LimitedReader{R: in, N: wire.HeaderSize}
	frames := wire.NewReader(bounded)
	header, err := frames.Next()
	if err != nil {
		return err
	}
	bounded.N = header.Head + header.Body
	if header.Type != wire.Ready && header.Type != Failed || bounded.N > longest {
		return errors.New("the guest's first message is not one of mcpx's")
	}
	frame, err := frames.Frame(header)
	if err != nil || frame.Type == wire.Ready {
		return err
	}
	return &StepError{Step: string(frame.Head), Message: string(frame.Body), Errno: syscall.Errno(frame.ID)}
}

// lastWords keeps both ends of a guest's standard error: Go and V8 give the reason for a crash first, Python last.
type lastWords struct {
	first, last []byte
	skipped     int
}

func (w *lastWords) Write(p []byte) (int, error) {
	const keep = 512
	n := min(len(p), keep-len(w.first))
	w.first, w.last = append(w.first, p[:n]...), append(w.last, p[n:]...)
	if extra := len(w.last) - keep; extra > 0 {
		w.skipped += extra
		w.last = append(w.last[:0], w.last[extra:]...)
	}
	return len(p), nil
}

func (w *lastWords) String() string {
	gap := ""
	if w.skipped > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", w.skipped)
	}
	return strings.TrimSpace(strings.ToValidUTF8(string(w.first)+gap+string(w.last), ""))
}
