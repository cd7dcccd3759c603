package warm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"mcpx.dev/mcpx/isolate"
)

const startTime = 100 * time.Millisecond

type fakeBackend struct {
	mu      sync.Mutex
	made    []*fakeContainer
	tries   int
	failure error
	closed  bool
}

type fakeContainer struct {
	isolate.Container
	root                   string
	dead, destroyed, taken atomic.Bool
}

func (c *fakeContainer) Alive() bool { return !c.dead.Load() && !c.destroyed.Load() }

func (c *fakeContainer) Destroy() isolate.Exit {
	c.destroyed.Store(true)
	return isolate.Exit{}
}

func (b *fakeBackend) Start(ctx context.Context, root *isolate.Root) (isolate.Container, error) {
	select {
	case <-time.After(startTime):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tries++; b.failure != nil {
		return nil, b.failure
	}
	b.made = append(b.made, &fakeContainer{root: root.ID})
	return b.made[len(b.made)-1], nil
}

func (b *fakeBackend) Close() error {
	b.closed = true
	return nil
}

// spares are the containers that nobody has taken or destroyed.
func (b *fakeBackend) spares() (spares []*fakeContainer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.made {
		if !c.taken.Load() && !c.destroyed.Load() {
			spares = append(spares, c)
		}
	}
	return spares
}

type bench struct {
	*testing.T
	*Pool
	fake *fakeBackend
}

func inBubble(t *testing.T, spares int, test func(bench)) {
	synctest.Test(t, func(t *testing.T) {
		fake := &fakeBackend{}
		b := bench{t, New(fake, spares), fake}
		test(b)
		if err := b.Close(); err != nil || !fake.closed || len(fake.spares()) > 0 {
			t.Errorf("Close gave %v, and left %d spares", err, len(fake.spares()))
		}
	})
}

// take gives how long a run waited.
func (b bench) take(root string) time.Duration {
	began := time.Now()
	got, err := b.Start(b.Context(), &isolate.Root{ID: root})
	if err != nil {
		b.Error(err)
	} else if c := got.(*fakeContainer); c.taken.Swap(true) || !c.Alive() || c.root != root {
		b.Errorf("asked for %s, and got a used, dead or wrong container: %+v", root, c)
	}
	return time.Since(began)
}

func (b bench) wantSpares(after time.Duration, want int) {
	b.Helper()
	time.Sleep(after)
	if got := len(b.fake.spares()); got != want || b.Ready() != want {
		b.Errorf("%d spares, of which %d are ready; want %d", got, b.Ready(), want)
	}
}

func TestFollowsDemandAndDrains(t *testing.T) {
	inBubble(t, Spares, func(b bench) {
		b.take("a")
		b.wantSpares(time.Second, 1)
		if waited := b.take("a"); waited != 0 {
			b.Errorf("waited %v for a spare", waited)
		}
		var burst sync.WaitGroup
		for range 50 {
			burst.Go(func() {
				if waited := b.take("a"); waited > startTime {
					b.Errorf("a run in a burst waited %v", waited)
				}
			})
		}
		burst.Wait()
		b.wantSpares(time.Second, Spares/2)
		b.wantSpares(time.Minute, 1)
		b.wantSpares(shelfLife, 0)
	})
}

func TestSkipsADeadSpare(t *testing.T) {
	inBubble(t, Spares, func(b bench) {
		b.take("a")
		b.wantSpares(time.Second, 1)
		spare := b.fake.spares()[0]
		spare.dead.Store(true)
		b.take("a")
		if !spare.destroyed.Load() {
			b.Error("the dead spare was not destroyed")
		}
	})
}

func TestWithNoSparesOnlyPrepareStartsEarly(t *testing.T) {
	inBubble(t, 0, func(b bench) {
		b.Prepare(&isolate.Root{ID: "a"})
		b.Prepare(&isolate.Root{ID: "a"})
		time.Sleep(startTime / 2)
		if waited := b.take("a"); waited != startTime/2 {
			b.Errorf("waited %v", waited)
		}
		b.wantSpares(time.Second, 0)
		if b.fake.tries != 1 {
			b.Errorf("started %d containers", b.fake.tries)
		}
	})
}

func TestAFailureReachesTheRunAndIsNotRetried(t *testing.T) {
	inBubble(t, Spares, func(b bench) {
		b.fake.failure = errors.New("no namespaces")
		_, err := b.Start(b.Context(), &isolate.Root{})
		if b.wantSpares(time.Minute, 0); !errors.Is(err, b.fake.failure) || b.fake.tries != 1 {
			b.Errorf("got %v after %d tries", err, b.fake.tries)
		}
	})
}

func TestACancelledRunLeavesItsContainerForTheNext(t *testing.T) {
	inBubble(t, Spares, func(b bench) {
		ctx, cancel := context.WithTimeout(b.Context(), startTime/2)
		defer cancel()
		if _, err := b.Start(ctx, &isolate.Root{ID: "a"}); !errors.Is(err, context.DeadlineExceeded) {
			b.Errorf("got %v", err)
		}
		b.wantSpares(time.Second, 1)
	})
}

func TestAnyArrivalsStayWithinTheBound(t *testing.T) {
	const bound = 4
	rapid.Check(t, func(r *rapid.T) {
		gaps := rapid.SliceOfN(rapid.SampledFrom([]time.Duration{0, time.Millisecond, startTime, shrinkInterval, shelfLife}), 1, 40).Draw(r, "gaps")
		roots := rapid.SliceOfN(rapid.IntRange(0, 6), len(gaps), len(gaps)).Draw(r, "roots")
		inBubble(t, bound, func(b bench) {
			var runs sync.WaitGroup
			for i, gap := range gaps {
				time.Sleep(gap)
				runs.Go(func() { b.take(fmt.Sprint(roots[i])) })
				if b.Ready() > bound {
					b.Errorf("%d spares", b.Ready())
				}
			}
			runs.Wait()
			b.wantSpares(2*shelfLife, 0)
		})
	})
}
