package upstream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/limits"
)

func TestBytesPassUnchangedBothWays(t *testing.T) {
	eachTransport(t, anyTransport, func(b *bed, server *config.Server) {
		c := b.connect(server)
		for _, req := range []Request{tool("exact", ""), tool("echo", exact)} {
			if got := b.call(c, req); got != exact {
				b.Errorf("%s: %s", req.Name, got)
			}
		}
	})
}

func TestParallelCallsGetTheirOwnResults(t *testing.T) {
	eachTransport(t, anyTransport, func(b *bed, server *config.Server) {
		c := b.connect(server)
		var calls sync.WaitGroup
		for i := range 32 {
			calls.Go(func() {
				args := fmt.Sprintf(`{"i":"%s"}`, strings.Repeat("x", i*5000))
				if got, err := c.Call(b.Context(), tool("echo", args)); string(got) != args {
					b.Errorf("call %d: %d bytes, %v", i, len(got), err)
				}
			})
		}
		calls.Wait()
	})
}

func TestABadReplyFailsOnlyItsCall(t *testing.T) {
	eachTransport(t, anyTransport, func(b *bed, server *config.Server) {
		c := b.connect(server)
		size := len(b.call(c, tool("big", "")))
		if size < 8<<20 {
			b.Errorf("got %d bytes", size)
		}
		for _, limit := range []int{100, size - 1} {
			big := tool("big", "")
			big.MaxResult = int64(limit)
			if exceeded, ok := errors.AsType[*limits.Exceeded](b.fails(c, big, Answered)); !ok || exceeded.Amount != big.MaxResult {
				b.Errorf("past %d bytes: %v", limit, exceeded)
			}
		}
		_ = b.fails(c, tool("nan", ""), Answered, "not valid JSON")
		if refusal := b.fails(c, tool("unknown", ""), Answered, "refused"); refusal.Code != -32602 || string(refusal.Data) != "[1]" {
			b.Errorf("%+v", refusal)
		}
		b.call(c, tool("exact", ""))
	})
}

func TestListFollowsPagesUntilACursorRepeats(t *testing.T) {
	eachTransport(t, anyTransport, func(b *bed, server *config.Server) {
		listing, err := b.connect(server).List(b.context())
		if err != nil {
			b.Fatal(err)
		}
		var names string
		for _, tool := range listing.Tools {
			names += tool.Name
		}
		if names != "abc" || string(listing.Tools[0].InputSchema) != exact {
			b.Errorf("%+v", listing)
		}
	})
}

func TestAChangedListIsHeardBeforeTheResult(t *testing.T) {
	eachTransport(t, streaming, func(b *bed, server *config.Server) {
		if b.call(b.connect(server), tool("change", "")); len(b.changed) != 1 {
			b.Errorf("heard %d changes", len(b.changed))
		}
	})
}

// hang begins a call that never ends, and returns once the server has it. The function gives it up.
func (b *bed) hang(c Conn, caller Listener) (giveUp func() error) {
	ctx, cancel := context.WithCancel(b.context())
	begun, ended := make(chan string, 1), make(chan error, 1)
	caller.Progress = func(progress, total float64, message string) { begun <- fmt.Sprint(progress, total, message) }
	go func() {
		_, err := c.Call(ctx, Request{Method: CallTool, Name: "hang", Caller: caller})
		ended <- err
	}()
	select {
	case progress := <-begun:
		b.contains(progress, "1 2half")
	case err := <-ended:
		b.Fatal(err)
	}
	return func() error {
		cancel()
		return <-ended
	}
}

func TestACancelledCallIsCancelledAtTheServer(t *testing.T) {
	eachTransport(t, streaming, func(b *bed, server *config.Server) {
		c := b.connect(server)
		if err := b.hang(c, Listener{})(); !errors.Is(err, context.Canceled) || classify(err).Outcome != Unknown {
			b.Errorf("%#v", err)
		}
		for b.call(c, tool("cancelled", "")) != `{"n":1}` {
			time.Sleep(10 * time.Millisecond)
		}
	})
}

func TestAServerIsOfferedNoRoots(t *testing.T) {
	eachTransport(t, streaming, func(b *bed, server *config.Server) {
		c := b.connect(server)
		if hello := b.call(c, tool("hello", "")); strings.Contains(hello, "roots") || strings.Contains(hello, "sampling") || !strings.Contains(hello, "elicitation") {
			b.Error(hello)
		}
		b.contains(b.call(c, tool("roots/list", "{}")), "refused")
		if pong := b.call(c, tool("ping", "{}")); pong != "{}" {
			b.Error(pong)
		}
	})
}
