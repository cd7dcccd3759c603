package stream

import (
	"errors"
	"io"
	"time"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/wire"
)

// Supervised is a confined child that has sent wire.Ready.
type Supervised interface {
	isolate.Container
	SoFar() isolate.Exit
}

// A silent run's usage is sent this often, so that it is known when the broker ends the run.
const reportInterval = 100 * time.Millisecond

// Supervise is the container's end of the stream. It returns when the container should end: the child
// has, the broker has hung up, or time is up. The caller exits then, whatever is still blocked.
func Supervise(in io.Reader, out io.Writer, child Supervised) error {
	defer child.Destroy()
	frames := wire.NewWriter(out)
	if err := frames.Write(wire.Frame{Type: wire.Ready}); err != nil {
		return err
	}
	done := make(chan error, 3)
	abandoned := time.NewTimer(Patience)
	go func() { done <- relayIn(in, child, abandoned) }()
	go func() { done <- relayOut(frames, child) }()
	go func() { done <- report(frames, child) }()
	select {
	case err := <-done:
		return err
	case <-abandoned.C:
		return errors.New("the broker has abandoned this container")
	}
}

func relayIn(in io.Reader, child Supervised, abandoned *time.Timer) error {
	var l isolate.Limits
	first := make([]byte, wire.HeaderSize+len(pack(l)))
	if _, err := io.ReadFull(in, first); err != nil {
		return nil //nolint:nilerr // a spare container that the broker no longer wants
	}
	if wire.Type(first[0]) != enforce || unpack(first[wire.HeaderSize:], &l) != nil {
		return errors.New("a script arrived before its limits")
	}
	if err := child.Enforce(l); err != nil {
		return err
	}
	abandoned.Stop()
	if l.Deadline > 0 {
		abandoned.Reset(l.Deadline + 5*time.Second) // time to say why the child ended, if anyone listens
	}
	// If the child has died, relayOut still has to say why, so only the broker's hanging up ends this.
	_, _ = io.Copy(child, struct{ io.Reader }{in})
	_, _ = io.Copy(io.Discard, in)
	return nil
}

func relayOut(frames *wire.Writer, child Supervised) error {
	chunk := make([]byte, chunkSize)
	for {
		n, err := child.Read(chunk)
		if err != nil {
			return frames.Write(endedFrame(child.Destroy()))
		}
		if err := frames.Write(frameOf(data, child.SoFar(), chunk[:n])); err != nil {
			return err
		}
	}
}

func report(frames *wire.Writer, child Supervised) error {
	for sent := child.SoFar(); ; time.Sleep(reportInterval) {
		if used := child.SoFar(); used != sent {
			if err := frames.Write(frameOf(data, used, nil)); err != nil {
				return err
			}
			sent = used
		}
	}
}
