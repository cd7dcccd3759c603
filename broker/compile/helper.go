package compile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/compile/translate"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

const (
	timeLimit   = 10 * time.Second
	answerLimit = 64 * limits.MiB
)

// helper is the broker's end of one helper process.
type helper struct {
	process   *os.Process
	kill      context.CancelFunc
	questions *os.File
	answers   *os.File
	writer    *wire.Writer
	reader    *wire.Reader
	expiry    *time.Timer

	gone      chan struct{}
	lastWords firstBytes // and exit: read them once it is gone
	exit      *os.ProcessState
}

func startHelper(ctx context.Context, program string, args []string) (*helper, error) {
	stdin, questions, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	answers, stdout, err := os.Pipe()
	if err != nil {
		questions.Close()
		return nil, err
	}
	defer stdout.Close()

	h := &helper{questions: questions, answers: answers, writer: wire.NewWriter(questions), reader: wire.NewReader(answers), gone: make(chan struct{})}
	ctx, h.kill = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { questions.Close(); answers.Close() })
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &h.lastWords
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of a terminal's reach, and it out of the helper's
	if err := cmd.Start(); err != nil {
		h.kill()
		return nil, err
	}
	h.process = cmd.Process
	go func() {
		_ = cmd.Wait() // its state says more
		h.exit = cmd.ProcessState
		close(h.gone)
	}()
	return h, nil
}

func (h *helper) send(question []byte) error {
	if err := h.questions.SetWriteDeadline(time.Now().Add(timeLimit)); err != nil {
		return err
	}
	return h.writer.Write(wire.Frame{Type: wire.Request, Head: question})
}

// answer waits for the answer to what was sent. After an error the helper is of no more use.
func (h *helper) answer(ctx context.Context, limit time.Duration) (translate.Output, error) {
	disarm := context.AfterFunc(ctx, h.kill)
	out, err := h.read(limit)
	switch {
	case !disarm():
		return out, context.Cause(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return out, tooComplex("took more than " + limit.String() + " to compile")
	case err != nil:
		h.kill()
		<-h.gone
		return out, h.causeOfDeath()
	}
	return out, nil
}

func (h *helper) read(limit time.Duration) (out translate.Output, err error) {
	if err := h.answers.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return out, err
	}
	header, err := h.reader.Next()
	if err != nil {
		return out, err
	}
	if header.Size() > answerLimit {
		return out, errors.New("the answer is too large")
	}
	frame, err := h.reader.Frame(header)
	if err != nil {
		return out, err
	}
	err = json.Unmarshal(frame.Head, &out)
	return out, err
}

func (h *helper) causeOfDeath() *api.Failure {
	words := h.lastWords.String()
	switch {
	case strings.Contains(words, "stack exceeds"):
		return tooComplex("is nested too deeply to compile")
	case strings.Contains(words, "out of memory") || strings.Contains(words, "cannot allocate memory"):
		return tooComplex("needs more than " + limits.FormatSize(memoryLimit) + " of memory to compile")
	case h.exit.ExitCode() == exitUnconfined:
		return api.Failf(api.KindUnavailable, "cannot start the compiler: %s", strings.TrimSpace(words)).WithHint("run mcpx doctor")
	}
	return tooComplex("ended the compiler (" + h.exit.String() + ")")
}

func tooComplex(what string) *api.Failure {
	return api.Failf(api.KindSyntax, "the script %s", what).WithHint("make it simpler, and pass data with --input instead of inside the script")
}

// firstBytes keeps the start of what is written to it, where Go says why it crashed.
type firstBytes struct{ kept bytes.Buffer }

func (f *firstBytes) Write(data []byte) (int, error) {
	f.kept.Write(data[:min(len(data), limits.KiB-f.kept.Len())])
	return len(data), nil
}

func (f *firstBytes) String() string { return f.kept.String() }
