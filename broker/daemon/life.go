package daemon

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"mcpx.dev/mcpx/broker/api"
)

// Life admits requests for as long as the broker stays.
type Life struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	programs *programs // nil when the broker is never replaced

	mu       sync.Mutex
	active   int
	runs     int // the active requests that an upgrade must not cut short
	draining bool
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

// Drain lets the runs finish, admits no new one, and then stops the broker or starts it afresh.
func (l *Life) Drain(restart bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	if l.draining, l.next = true, ""; restart && l.programs != nil {
		l.next = filepath.Join(l.programs.dir, "mcpxd")
	}
	if l.runs == 0 {
		l.stop()
	}
}

// Draining reports whether new runs are being held back.
func (l *Life) Draining() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.draining
}

// Enter admits a request from a client in clientDir, until leave is called. It gives nil when the
// request should go to the next broker. An upgrade waits for a moment with no run.
func (l *Life) Enter(ctx context.Context, clientDir string, isRun bool) (leave func()) {
	upgrade := l.programs.upgrade(clientDir)
	l.mu.Lock()
	if upgrade != "" && l.runs == 0 && l.ctx.Err() == nil {
		l.next = upgrade
		l.stop()
	}
	if l.ctx.Err() != nil || l.draining && isRun {
		l.mu.Unlock()
		select {
		case <-l.ctx.Done():
		case <-ctx.Done():
		}
		return nil
	}
	defer l.mu.Unlock()
	l.count(1, isRun)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.count(-1, isRun); l.draining && l.runs == 0 {
			l.stop()
		}
	}
}

func (l *Life) count(change int, isRun bool) {
	l.active, l.lastUsed = l.active+change, time.Now()
	if isRun {
		l.runs += change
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
