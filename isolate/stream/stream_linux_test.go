package stream

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/child"
	"mcpx.dev/mcpx/isolate/suite"
	"mcpx.dev/mcpx/isolate/testkit"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

// supervised joins both ends of a stream in this process. The engines' tests run the whole suite over real ones.
func supervised(t *testing.T, l isolate.Limits) (_ *suite.Probe, supervisorEnded <-chan error) {
	process, err := child.Start([]string{testkit.Program(t, "isolate/suite/probe")}, nil, nil, nil)
	if err == nil {
		err = process.Await(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := net.Pipe()
	done := make(chan error, 1)
	go func() {
		defer theirs.Close()
		done <- Supervise(theirs, theirs, process)
	}()
	container, err := Attach(t.Context(), ours)
	if err != nil {
		t.Fatal(err)
	}
	return suite.Hold(t, container, l), done
}

func TestRelaysAndHangsUp(t *testing.T) {
	p, supervisorEnded := supervised(t, isolate.Limits{CPU: time.Minute, Memory: limits.GiB})
	large := strings.Repeat("x", 3*chunkSize)
	p.Expect("echo", large, large)
	if exit := p.Destroy(); exit.Cause != nil || exit.CPU <= 0 || exit.Memory <= 0 || p.Alive() {
		t.Errorf("exit is %+v", exit)
	}
	if err := <-supervisorEnded; err != nil && !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
}

func TestCarriesTheCause(t *testing.T) {
	for _, try := range []struct {
		limits            isolate.Limits
		action, arg, want string
	}{
		{isolate.Limits{CPU: 50 * time.Millisecond, Memory: limits.GiB}, "spin", "0", "the script used its 50ms of CPU"},
		{isolate.Limits{CPU: time.Minute, Memory: 32 * limits.MiB}, "allocate", "50000000", "the script used its 32MiB of memory"},
		{isolate.Limits{CPU: time.Minute, Memory: limits.GiB}, "crash", "3", "the runtime exited with status 3: the probe's last words"},
	} {
		p, _ := supervised(t, try.limits)
		if cause := p.DieOf(try.action, try.arg).Cause; cause == nil || cause.Error() != try.want {
			t.Errorf("ended by %v, want %s", cause, try.want)
		}
	}
}

func TestARunThatEndsBetweenRoundsIsStillPastItsLimit(t *testing.T) {
	for range 5 {
		p, _ := supervised(t, isolate.Limits{CPU: time.Minute, Memory: limits.KiB})
		// Either of these fails if a round does come first.
		_ = wire.NewWriter(p).Write(wire.Frame{Type: wire.Run, Head: []byte("echo")})
		_, _ = p.Read(make([]byte, 1))
		if cause := p.Destroy().Cause; cause == nil || cause.Error() != "the script used its 1KiB of memory" {
			t.Fatalf("ended by %v", cause)
		}
	}
}

type recorded struct {
	io.Reader
	io.Writer
}

func (recorded) Close() error { return nil }

func FuzzAttach(f *testing.F) {
	var session, refusal bytes.Buffer
	frames := wire.NewWriter(&session)
	if err := errors.Join(
		frames.Write(wire.Frame{Type: wire.Ready}),
		frames.Write(wire.Frame{Type: data, Head: pack(limits.Usage{}), Body: []byte("hello")}),
		frames.Write(endedFrame(isolate.Exit{})),
		child.Report(&refusal, errors.New("no seccomp")),
	); err != nil {
		f.Fatal(err)
	}
	f.Add(session.Bytes())
	f.Add(session.Bytes()[:20])
	f.Add(refusal.Bytes())
	f.Add([]byte("exec format error\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		container, err := Attach(t.Context(), recorded{bytes.NewReader(sent), io.Discard})
		if err != nil {
			return
		}
		if passed, _ := io.ReadAll(container); len(passed) >= len(sent) || container.Destroy().Cause == nil {
			t.Errorf("passed %d of %d bytes, and ended by %v", len(passed), len(sent), container.Destroy().Cause)
		}
	})
}
