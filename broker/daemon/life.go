package daemon

import (
	"context"
	"sync"
	"time"

	"mcpx.dev/mcpx/broker/api"
)

// Life admits requests for as long as the broker stays.
type Life struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	programs *programs // nil when the broker is never replaced
	requests sync.WaitGroup

	mu       sync.Mutex
	active   int
	effects  int // the active requests that an upgrade must not cut short
	lastUsed time.Time
	next     string
}

func newLife(replaceable bool) *Life {
	life := &Life{lastUsed: time.Now()}
	life.ctx, life.cancel = context.WithCancelCause(context.Background())
	if replaceable {
		life.programs = runningPrograms()
	}
	return life
}

// Context ends when the broker is leaving.
func (l *Life) Context() context.Context { return l.ctx }

// Stop makes the broker leave.
func (l *Life) Stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stop()
}

func (l *Life) stop() { l.cancel(api.Failf(api.KindCancelled, "the broker was stopped")) }

// Enter admits a request from a client in clientDir, until leave is called. It gives nil
// when the broker is leaving. An upgrade waits for a moment with no request that has effects.
func (l *Life) Enter(clientDir string, hasEffects bool) (leave func()) {
	upgrade := l.programs.upgrade(clientDir)
	l.mu.Lock()
	defer l.mu.Unlock()
	if upgrade != "" && l.effects == 0 && l.ctx.Err() == nil {
		l.next = upgrade
		l.stop()
	}
	if l.ctx.Err() != nil {
		return nil
	}
	l.count(1, hasEffects)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.count(-1, hasEffects)
	}
}

func (l *Life) count(change int, hasEffects bool) {
	l.requests.Add(change)
	l.active, l.lastUsed = l.active+change, time.Now()
	if hasEffects {
		l.effects += change
	}
}

func (l *Life) stopIfUnusedFor(idle time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active == 0 && time.Since(l.lastUsed) >= idle {
		l.stop()
	}
}

// successor is the program that replaces this one, if any.
func (l *Life) successor() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next
}

func (l *Life) drain(patience time.Duration) {
	drained, finished := context.WithCancel(context.Background())
	go func() {
		l.requests.Wait()
		finished()
	}()
	done(drained, patience)
}
