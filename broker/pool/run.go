package pool

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream"
)

// Run is one run's view of the pool. It keeps each instance that it calls until it leaves.
// Its methods may be called from many goroutines.
type Run struct {
	pool   *Pool
	caller api.Caller
	origin api.Origin
	id     string
	quotas []Quota

	// The pool's lock guards the rest.
	instances map[*config.Server]*instance
	left      bool
}

// Join begins a run, whose id no other run has. quotas bound the instances of all servers together.
func (p *Pool) Join(caller api.Caller, origin api.Origin, id string, quotas ...Quota) *Run {
	if id == "" {
		id = rand.Text()
	}
	return &Run{pool: p, caller: caller, origin: origin, id: id, quotas: quotas, instances: map[*config.Server]*instance{}}
}

// Quota bounds the instances of some principals together.
type Quota struct {
	Amount int
	Covers func(principal string) bool
}

// Leave ends the run, and with it the instances that were its alone. It does not wait for them.
func (r *Run) Leave() {
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	r.left = true
	for _, in := range r.instances {
		delete(in.runs, r)
		p.rest(in)
	}
	clear(r.instances)
	p.settle()
}

// Lease is a run's instance of a server, ready for one call.
type Lease struct {
	instance *instance
	server   *config.Server
}

// Call sends a request, within the server's callTimeout. Every error is an *upstream.Error.
func (l Lease) Call(ctx context.Context, req upstream.Request) (json.RawMessage, error) {
	in, server := l.instance, l.server
	if server.Pool.Exclusive {
		select {
		case in.turn <- struct{}{}:
			defer func() { <-in.turn }()
		case <-ctx.Done():
			return nil, &upstream.Error{Outcome: upstream.NotSent, Err: context.Cause(ctx)}
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, server.Pool.CallTimeout, overdue{server})
	defer cancel()
	result, err := in.conn.Call(ctx, req)
	if err == nil {
		in.worked.Store(true)
	}
	return result, err
}

// overdue is a request that outlasted its server's callTimeout.
type overdue struct{ server *config.Server }

func (o overdue) Error() string {
	return fmt.Sprintf("server %s did not answer within %s", o.server.Key, o.server.Pool.CallTimeout)
}

func (overdue) Hint() string {
	return `if it is only slow, raise "callTimeout" in the server's "mcpx" settings; if it hangs, run ` + "`mcpx restart`"
}

// Lease gives the run's instance of a server. notice is told if it stands in for one that was lost.
// The same *config.Server must be passed all run long.
func (r *Run) Lease(ctx context.Context, server *config.Server, notice func(string)) (Lease, error) {
	p := r.pool
	p.mu.Lock()
	in := r.instances[server]
	used := in != nil && in.calls.Load() > 0
	if used && !in.hasEnded() {
		in.calls.Add(1)
		p.mu.Unlock()
		return Lease{in, server}, nil
	}
	p.mu.Unlock()

	w, err := r.await(ctx, server, false)
	if err == nil {
		err = w.instance.await(ctx)
	}
	if err != nil {
		return Lease{}, err
	}
	in = w.instance
	p.mu.Lock()
	if r.left {
		p.mu.Unlock()
		return Lease{}, context.Canceled // the instance may be a spare again, and must stay unused
	}
	var lost string
	first := in.calls.Load() == 0
	if first {
		lost = p.news(w.definition, w.holder)
	}
	in.calls.Add(1)
	p.mu.Unlock()
	if first && p.ledger.note(w.family, w.holder) && lost == "" {
		lost = "was stopped with an earlier broker"
	} else if used && !first {
		lost = "was replaced" // another run of the same holder has had the reason
	}
	if lost != "" {
		notice(fmt.Sprintf("server %s %s, so this is a new instance: whatever the last one held in memory is gone", server.Key, lost))
	}
	return Lease{in, server}, nil
}

// List reads what a server offers from any of the principal's instances. If there is none it
// starts a spare, which the next caller gets.
func (r *Run) List(ctx context.Context, server *config.Server) (*api.Listing, error) {
	listing, ended, err := r.list(ctx, server)
	if err != nil && ended {
		listing, _, err = r.list(ctx, server) // the instance that was borrowed was stopped meanwhile
	}
	return listing, err
}

func (r *Run) list(ctx context.Context, server *config.Server) (listing *api.Listing, ended bool, err error) {
	w, err := r.await(ctx, server, true)
	if err != nil {
		return nil, false, err
	}
	p, in := r.pool, w.instance
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		ended = in.conn != nil && in.hasEnded()
		in.listers--
		p.rest(in)
		p.settle()
	}()
	if err := in.await(ctx); err != nil {
		return nil, false, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, min(server.Pool.CallTimeout, server.Pool.StartTimeout),
		errors.New("it did not answer in time"))
	defer cancel()
	if listing, err = in.conn.List(ctx); err != nil {
		err = fmt.Errorf("listing what server %s offers: %w", server.Key, err)
	}
	return listing, false, err
}

// await queues for an instance, for the server's startTimeout at most.
func (r *Run) await(ctx context.Context, server *config.Server, listing bool) (*waiter, error) {
	if server.Unusable != nil {
		return nil, server.Unusable
	}
	w := &waiter{
		definition: define(server, r.caller.Principal), holder: r.holderOf(server),
		run: r, server: server, listing: listing, served: make(chan struct{}),
	}
	p := r.pool
	p.mu.Lock()
	r.want(w.definition, server)
	p.waiters = append(p.waiters, w)
	p.settle()
	p.mu.Unlock()

	select {
	case <-w.served:
		return w, w.err
	case <-ctx.Done():
	case <-time.After(server.Pool.StartTimeout):
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.instance != nil || w.err != nil {
		return w, w.err
	}
	p.dequeue(w)
	defer p.settle()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w while waiting: %s", context.Cause(ctx), w.shortage())
	}
	return nil, w.gaveUp()
}

func (in *instance) await(ctx context.Context) error {
	select {
	case <-in.ready:
		return in.err
	case <-ctx.Done():
		return fmt.Errorf("%w while server %s was starting; it goes on starting", context.Cause(ctx), in.key)
	}
}
