package limits

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// QueuePatience is how long a run waits for its turn.
const QueuePatience = time.Minute

type waiter struct {
	principal    string
	runs, queued []Bound
	admitted     chan struct{}
	rank         int64
}

// Turn is a run's place among those that are running.
type Turn struct {
	// Rank is how many runs its principal had when it was admitted, itself included.
	Rank int64
	// Done makes room for another.
	Done func()
}

// Admit waits until the subject may start a run. A principal's runs start in order; between
// principals, the one with the fewest running goes first, and then the one that has waited longest.
func (l *Ledger) Admit(ctx context.Context, s Subject) (Turn, error) {
	w := &waiter{principal: s.Principal, runs: s.Bounds(Runs), queued: s.Bounds(Queued), admitted: make(chan struct{})}
	done := func() {
		l.lock()
		defer l.mu.Unlock()
		l.add(w.runs, -1)
		l.dispatch()
	}
	l.lock()
	l.groups[s.Principal] = s.Groups
	// Whoever waits does not fit, so a run that fits takes nobody's place.
	if len(l.waiting[s.Principal]) == 0 && l.full(w.runs, 1) == nil {
		l.start(w)
		l.mu.Unlock()
		return Turn{w.rank, done}, nil
	}
	if full := l.full(w.queued, 1); full != nil {
		l.mu.Unlock()
		return Turn{}, full
	}
	l.add(w.queued, 1)
	l.waiting[s.Principal] = append(l.waiting[s.Principal], w)
	l.mu.Unlock()

	select {
	case <-w.admitted:
	case <-ctx.Done():
	case <-time.After(QueuePatience):
	}
	l.lock()
	defer l.mu.Unlock()
	if w.rank > 0 {
		return Turn{w.rank, done}, nil
	}
	l.dequeue(w)
	full := cmp.Or(l.full(w.runs, 1), &w.runs[0])
	l.dispatch()
	return Turn{}, cmp.Or(context.Cause(ctx), fmt.Errorf("the run waited %s and did not start: %w", QueuePatience, full))
}

func (l *Ledger) running(principal string) int64 {
	return l.used[Account{Quota: Runs, Principal: principal}]
}

func (l *Ledger) start(w *waiter) {
	l.add(w.runs, 1)
	w.rank = max(1, l.running(w.principal))
	close(w.admitted)
}

func (l *Ledger) dequeue(w *waiter) {
	l.add(w.queued, -1)
	queue := l.waiting[w.principal]
	at := slices.Index(queue, w)
	if l.waiting[w.principal] = slices.Delete(queue, at, at+1); len(queue) == 1 {
		delete(l.waiting, w.principal)
		delete(l.served, w.principal)
	}
}

// dispatch starts waiting runs while any fits.
func (l *Ledger) dispatch() {
	for {
		var next *waiter
		for principal, queue := range l.waiting {
			if l.full(queue[0].runs, 1) == nil && (next == nil ||
				cmp.Or(cmp.Compare(l.running(principal), l.running(next.principal)), cmp.Compare(l.served[principal], l.served[next.principal])) < 0) {
				next = queue[0]
			}
		}
		if next == nil {
			return
		}
		l.turn++
		l.served[next.principal] = l.turn
		l.dequeue(next)
		l.start(next)
	}
}

// Queued counts the waiting runs of a principal, or with "" of everyone.
func (l *Ledger) Queued(principal string) (n int) {
	l.lock()
	defer l.mu.Unlock()
	for whose, queue := range l.waiting {
		if principal == "" || whose == principal {
			n += len(queue)
		}
	}
	return n
}
