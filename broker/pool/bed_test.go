package pool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream"
)

// Time in these tests is synctest's.
const (
	startTime    = time.Second
	stopTime     = 100 * time.Millisecond
	startTimeout = time.Minute
	idleTimeout  = 5 * time.Minute
)

// fakeConn answers each call with its own number. The tools "crash", "hang" and "slow" do as they say.
type fakeConn struct {
	bed       *bed
	number    int
	server    *config.Server
	principal string
	done      chan struct{}
	crash     func()

	// The bed's lock guards these.
	gone        bool
	busy, peak  int
	firstCaller string
}

func (c *fakeConn) Done() <-chan struct{} { return c.done }

func (c *fakeConn) List(context.Context) (*api.Listing, error) {
	return &api.Listing{Instructions: fmt.Sprint(c.number)}, nil
}

func (c *fakeConn) Close() error {
	time.Sleep(stopTime)
	c.crash()
	c.bed.locked(func() { c.gone = true })
	return nil
}

func (c *fakeConn) Call(ctx context.Context, req upstream.Request) (json.RawMessage, error) {
	c.bed.locked(func() {
		c.busy++
		c.peak = max(c.peak, c.busy)
		if c.firstCaller == "" {
			c.firstCaller = req.Caller.ID
		} else if req.Caller.ID != c.firstCaller {
			c.bed.faults = append(c.bed.faults, fmt.Sprintf("%s got the instance of %s", req.Caller.ID, c.firstCaller))
		}
	})
	defer c.bed.locked(func() { c.busy-- })
	if req.Name == "crash" {
		c.crash()
	}
	var answer <-chan time.Time
	if req.Name == "" || req.Name == "slow" {
		answer = time.After(time.Duration(len(req.Name)) * time.Second)
	}
	select {
	case <-answer:
		return fmt.Append(nil, c.number), nil
	case <-c.done:
		return nil, &upstream.Error{Outcome: upstream.Unknown, Err: errors.New("crashed")}
	case <-ctx.Done():
		return nil, &upstream.Error{Outcome: upstream.Unknown, Err: context.Cause(ctx)}
	}
}

type bed struct {
	*Pool
	t     *testing.T
	quota int

	mu      sync.Mutex
	conns   []*fakeConn
	broken  bool
	notices []string
	faults  []string
}

func inBed(t *testing.T, test func(b *bed)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bed{t: t}
		b.Pool = New(b.dial, t.TempDir())
		defer b.Close()
		test(b)
	})
}

func (b *bed) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *bed) dial(ctx context.Context, server *config.Server, principal string) (upstream.Conn, error) {
	c := &fakeConn{bed: b, server: server, principal: principal, done: make(chan struct{})}
	c.crash = sync.OnceFunc(func() { close(c.done) })
	var err error
	b.locked(func() {
		b.conns = append(b.conns, c)
		c.number = len(b.conns)
		b.checkBounds(c)
		if b.broken {
			err = errors.New("it is broken")
		}
	})
	select {
	case <-time.After(startTime):
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		b.locked(func() { c.gone = true })
		return nil, err
	}
	return c, nil
}

func (b *bed) checkBounds(newest *fakeConn) {
	var own, total, all int
	for _, c := range b.conns {
		if c.gone {
			continue
		}
		if c.principal == newest.principal {
			all++
		}
		if c.server.Key == newest.server.Key {
			if total++; c.principal == newest.principal {
				own++
			}
		}
	}
	if bounds := newest.server.Pool; own > bounds.Max || bounds.MaxTotal > 0 && total > bounds.MaxTotal || b.quota > 0 && all > b.quota {
		b.faults = append(b.faults, fmt.Sprintf("%s: %d of its own, %d in all, %d of every server", newest.server.Key, own, total, all))
	}
}

func (b *bed) running() (n int) {
	synctest.Wait()
	b.locked(func() {
		for _, c := range b.conns {
			if !c.gone {
				n++
			}
		}
	})
	return n
}

func server(key, scope string, limit int) *config.Server {
	return &config.Server{Key: key, Namespace: key, Fingerprint: key, Pool: config.Pool{
		Scope: scope, Max: limit, IdleTimeout: idleTimeout, CallTimeout: 2 * time.Minute, StartTimeout: startTimeout,
	}}
}

func (b *bed) join(principal, session string) *Run {
	return b.Join(api.Caller{Principal: principal, Session: session}, api.Origin{}, "", Quota{b.quota, func(owner string) bool { return owner == principal }})
}

func call(ctx context.Context, run *Run, server *config.Server, req upstream.Request, notice func(string)) (json.RawMessage, error) {
	lease, err := run.Lease(ctx, server, notice)
	if err != nil {
		return nil, err
	}
	return lease.Call(ctx, req)
}

// try gives the number of the instance that answered, or the error's text.
func (b *bed) try(run *Run, server *config.Server, tool string) string {
	notice := func(text string) { b.locked(func() { b.notices = append(b.notices, text) }) }
	result, err := call(b.t.Context(), run, server, upstream.Request{Name: tool}, notice)
	if err != nil {
		failure := api.AsFailure(err, api.KindTool)
		return "error: " + failure.Message + "; " + failure.Hint
	}
	return string(result)
}

// once is a run of one call.
func (b *bed) once(session string, server *config.Server) string {
	run := b.join("p", session)
	defer run.Leave()
	return b.try(run, server, "")
}

func (b *bed) equal(got, want any) {
	b.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		b.t.Errorf("got %v, want %v", got, want)
	}
}

func (b *bed) contains(got any, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			b.t.Errorf("%q is not in %q", part, got)
		}
	}
}
