package compile

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/compile/translate"
)

const (
	// Compiles take turns in a few lanes, since waiting for a quick one is cheaper than starting a helper.
	// One that lasts longer than patience gives up its lane, and goes on beside them.
	lanes    = 2
	patience = 25 * time.Millisecond

	maxHelpers      = 16
	maxPerPrincipal = 4

	idleTimeout = 30 * time.Second
	// A helper that was busy this long has grown, and is not kept.
	retireAfter = 250 * time.Millisecond
)

// pool hands each compile a helper of its own.
type pool struct {
	program     string
	args        []string
	timeLimit   time.Duration
	idleTimeout time.Duration
	retireAfter time.Duration
	lanes, busy *semaphore.Weighted

	mu     sync.Mutex
	idle   []*helper // the last used is last
	shares map[string]*share
	closed context.Context
	close  context.CancelFunc
}

// share keeps one principal's slow compiles from taking every helper.
type share struct {
	slots *semaphore.Weighted
	users int
}

func newPool(program string, args []string) *pool {
	p := &pool{
		program: program, args: args, timeLimit: timeLimit, idleTimeout: idleTimeout, retireAfter: retireAfter,
		lanes: semaphore.NewWeighted(lanes), busy: semaphore.NewWeighted(maxHelpers), shares: map[string]*share{},
	}
	p.closed, p.close = context.WithCancel(context.Background())
	return p
}

func (p *pool) ask(ctx context.Context, principal string, question []byte) (translate.Output, error) {
	slots, leave := p.join(principal)
	defer leave()
	for _, gate := range []*semaphore.Weighted{slots, p.busy} {
		if gate.Acquire(ctx, 1) != nil {
			return translate.Output{}, context.Cause(ctx)
		}
		defer gate.Release(1)
	}
	if p.lanes.Acquire(ctx, 1) != nil {
		return translate.Output{}, context.Cause(ctx)
	}
	leaveLane := sync.OnceFunc(func() { p.lanes.Release(1) })
	defer leaveLane()
	defer time.AfterFunc(patience, leaveLane).Stop()

	h, err := p.take(question)
	if err != nil {
		return translate.Output{}, api.Failf(api.KindUnavailable, "cannot start the compiler: %v", err).WithHint("run mcpx doctor")
	}
	began := time.Now()
	out, err := h.answer(ctx, p.timeLimit)
	if err == nil && time.Since(began) < p.retireAfter {
		p.keep(h)
	} else {
		h.kill()
	}
	return out, err
}

func (p *pool) join(principal string) (slots *semaphore.Weighted, leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.shares[principal]
	if s == nil {
		s = &share{slots: semaphore.NewWeighted(maxPerPrincipal)}
		p.shares[principal] = s
	}
	s.users++
	return s.slots, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if s.users--; s.users == 0 {
			delete(p.shares, principal)
		}
	}
}

// take gives a helper that has been sent the question. One that died while idle is no fault of the script's.
func (p *pool) take(question []byte) (*helper, error) {
	for h := p.takeIdle(); h != nil; h = p.takeIdle() {
		if h.send(question) == nil {
			return h, nil
		}
		h.kill()
	}
	h, err := startHelper(p.closed, p.program, p.args)
	if err == nil {
		_ = h.send(question) // if it has died, its answer says why
	}
	return h, err
}

func (p *pool) takeIdle() *helper {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	h := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	h.expiry.Stop()
	return h
}

func (p *pool) keep(h *helper) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, h)
	h.expiry = time.AfterFunc(p.idleTimeout, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, h); i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			h.kill()
		}
	})
}
