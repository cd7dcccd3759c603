package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/child"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

// Attach waits for the supervisor at the other end of conn, and gives its container.
//
// conn.Close is called exactly once, when Attach fails or the container ends. It must unblock reads
// and writes and have the engine remove the container, without waiting for that. If conn ends
// early, its read error should say why, for instance with the engine's own message.
func Attach(ctx context.Context, conn io.ReadWriteCloser) (isolate.Container, error) {
	c := &container{conn: conn, hangUp: sync.OnceValue(conn.Close)}
	stop := context.AfterFunc(ctx, func() { _ = c.hangUp() })
	err := child.AwaitReady(conn)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = c.hangUp()
		return nil, child.Step("waiting for the guest", err)
	}
	var output *io.PipeWriter
	c.output, output = io.Pipe()
	go func() {
		c.end(c.receive(output))
		_ = output.Close()
	}()
	return c, nil
}

type container struct {
	conn   io.ReadWriter
	hangUp func() error
	output *io.PipeReader

	mu     sync.Mutex
	limits isolate.Limits
	exit   isolate.Exit
	over   bool // exit is final
}

func (c *container) Read(p []byte) (int, error) { return c.output.Read(p) }

func (c *container) Write(p []byte) (int, error) { return c.conn.Write(p) }

func (c *container) Alive() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.over
}

func (c *container) Enforce(l isolate.Limits) error {
	c.mu.Lock()
	c.limits = l
	c.mu.Unlock()
	return wire.NewWriter(c.conn).Write(wire.Frame{Type: enforce, Head: pack(l)})
}

func (c *container) Destroy() isolate.Exit {
	exit := c.end(nil)
	_ = c.output.Close()
	return exit
}

// end settles the container's exit, if nothing has yet.
func (c *container) end(cause error) isolate.Exit {
	defer c.hangUp() //nolint:errcheck // the container is over either way
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.over {
		c.over, c.exit.Cause = true, cmp.Or(c.exit.Cause, cause)
	}
	return c.exit
}

// receive passes the child's bytes on, and returns why they stopped.
func (c *container) receive(output io.Writer) error {
	frames := wire.NewReader(c.conn)
	for {
		frame, used, err := next(frames)
		if err != nil {
			return fmt.Errorf("the container was lost: %w", err)
		}
		c.mu.Lock()
		if !c.over {
			c.exit = isolate.Exit{CPU: used.CPU, Memory: used.Memory, Cause: cmp.Or(c.exit.Cause, limitIn(frame, c.limits))}
		}
		c.mu.Unlock()
		if frame.Type == ended {
			return errors.New(string(frame.Body))
		}
		if len(frame.Body) > 0 {
			if _, err := output.Write(frame.Body); err != nil {
				return err
			}
		}
	}
}

func next(frames *wire.Reader) (frame wire.Frame, used limits.Usage, err error) {
	header, err := frames.Next()
	if err != nil {
		return frame, used, err
	}
	if header.Type != data && header.Type != ended || header.Size() > 2*chunkSize {
		return frame, used, errors.New("its supervisor sent a malformed frame")
	}
	if frame, err = frames.Frame(header); err == nil {
		err = unpack(frame.Head, &used)
	}
	return frame, used, err
}
