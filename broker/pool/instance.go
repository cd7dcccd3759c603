package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream"
)

// instance is one connection to a server, from before it starts until its processes are gone.
type instance struct {
	definition
	server  *config.Server
	starter string // a principal, also where all share the instance
	started time.Time
	cancel  context.CancelFunc
	ready   chan struct{} // closed once conn or err is set
	gone    chan struct{}
	turn    chan struct{} // full during an exclusive call
	calls   atomic.Int64
	worked  atomic.Bool // it has given a result

	// The pool's lock guards the rest.
	conn     upstream.Conn
	err      error
	holder   holder
	runs     map[*Run]struct{}
	listers  int
	lastUsed time.Time
	expiry   *time.Timer
	overdue  bool // idle for long enough to end, but held or kept warm
	released bool // it serves only the runs that already have it
	stopping bool
}

func (in *instance) isSpare() bool { return in.holder == holder{} }
func (in *instance) inUse() bool   { return len(in.runs) > 0 || in.listers > 0 }

func (in *instance) session() session {
	if in.holder.scope != scopeSession {
		return session{}
	}
	return session{in.principal, in.holder.name}
}

func (in *instance) stop() {
	in.stopping = true
	in.expiry.Stop()
	in.cancel()
}

// hasEnded reports whether the instance is of no more use, which the pool may not have seen yet.
func (in *instance) hasEnded() bool {
	if in.conn == nil {
		return in.stopping
	}
	select {
	case <-in.conn.Done():
		return true
	default:
		return in.stopping
	}
}

// start adds a spare. Its start belongs to the pool, so it outlives the caller that asked for it.
func (p *Pool) start(def definition, server *config.Server, starter string) *instance {
	ctx, cancel := context.WithCancel(context.Background())
	now := time.Now()
	in := &instance{
		definition: def, server: server, starter: starter, started: now, lastUsed: now, cancel: cancel, runs: map[*Run]struct{}{},
		ready: make(chan struct{}), gone: make(chan struct{}), turn: make(chan struct{}, 1),
	}
	in.expiry = time.AfterFunc(server.Pool.IdleTimeout, func() { p.expire(in) })
	p.instances = append(p.instances, in)
	pause := p.troubles[def].remaining()
	p.live.Go(func() { p.tend(ctx, in, pause) })
	return in
}

// tend is an instance's whole life.
func (p *Pool) tend(ctx context.Context, in *instance, pause time.Duration) {
	conn, err := p.connect(ctx, in, pause)
	p.mu.Lock()
	if in.err = err; err == nil {
		in.conn = conn
		p.rest(in)
	} else {
		p.failed(in, err)
	}
	close(in.ready)
	p.mu.Unlock()

	if err == nil {
		select {
		case <-ctx.Done():
		case <-conn.Done():
			p.mu.Lock()
			p.crashed(in)
			p.mu.Unlock()
		}
		_ = conn.Close() // nobody is left to tell
	}

	p.mu.Lock()
	p.instances = slices.DeleteFunc(p.instances, func(other *instance) bool { return other == in })
	p.settle()
	p.mu.Unlock()
	close(in.gone)
}

func (p *Pool) connect(ctx context.Context, in *instance, pause time.Duration) (upstream.Conn, error) {
	stopped := api.Failf(api.KindTool, "server %s was stopped while it started", in.key)
	select {
	case <-time.After(pause):
	case <-ctx.Done():
		return nil, stopped
	}
	limit := in.server.Pool.StartTimeout
	late := api.Failf(api.KindTool, "it was not ready within %s", limit).
		WithHint(`if it is only slow, raise "startTimeout" in the server's "mcpx" settings`)
	dialCtx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	conn, err := p.dial(dialCtx, in.server, in.starter)
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, stopped
	case dialCtx.Err() != nil && !errors.Is(err, late):
		err = fmt.Errorf("%w: %w", late, err)
	}
	return nil, fmt.Errorf("server %s did not start: %w", in.key, err)
}

// rest decides what becomes of an instance that may have lost its last user.
func (p *Pool) rest(in *instance) {
	if in.stopping || len(in.runs) > 0 {
		return
	}
	if in.holder.scope == scopeCall && in.calls.Load() == 0 {
		in.holder = holder{} // its run gave up before it was ready, so the next may have it
	}
	if in.released || in.holder.scope == scopeCall {
		if in.listers == 0 {
			in.stop()
		}
		return
	}
	in.lastUsed, in.overdue = time.Now(), false
	in.expiry.Reset(in.server.Pool.IdleTimeout)
}

func (p *Pool) expire(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	limit := in.server.Pool.IdleTimeout
	if in.stopping || in.inUse() || in.conn == nil || time.Since(in.lastUsed) < limit {
		return // whatever ends this will call rest
	}
	if p.isHeld(in) || p.keepsWarm(in) {
		in.overdue = true
		in.expiry.Reset(limit)
		return
	}
	p.lose(in, "was stopped after "+limit.String()+" without use")
}
