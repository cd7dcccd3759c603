// Package warm starts a backend's containers ahead of need. The number of spares for each root
// grows when runs have to wait, and shrinks to none when runs stop coming.
package warm

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"mcpx.dev/mcpx/isolate"
)

// Spares is the usual bound on a pool's unused containers, over all its roots.
const Spares = 16

const (
	// A spare is replaced only after this long, by when a short run has finished with the processor.
	refillDelay = 2 * time.Millisecond
	// A root's spares are halved after each such time in which no run had to wait.
	shrinkInterval = 10 * time.Second
	// No spare is kept longer. It is well within stream.Patience.
	shelfLife = 5 * time.Minute
	// Spares are started a few at a time. A run that is waiting always has a start of its own.
	parallelRefills = 2
	startTimeout    = 5 * time.Minute
)

var errClosed = errors.New("the broker is stopping")

// Pool is a backend whose containers are, if it can help it, already started.
type Pool struct {
	backend isolate.Backend
	spares  int
	ctx     context.Context
	cancel  context.CancelFunc
	starts  sync.WaitGroup

	mu      sync.Mutex
	shelves map[string]*shelf // by Root.ID
}

// shelf holds one root's spares.
type shelf struct {
	root     *isolate.Root
	ready    []spare // oldest first
	waiting  []chan started
	starting int
	target   int
	missed   bool // since the last shrink
	used     time.Time
}

type spare struct {
	isolate.Container
	made time.Time
}

type started struct {
	container isolate.Container
	err       error
}

// New keeps at most spares unused containers. With 0, only Prepare starts one ahead of need.
func New(backend isolate.Backend, spares int) *Pool {
	ctx, cancel := context.WithCancel(context.Background())
	return &Pool{backend: backend, spares: spares, ctx: ctx, cancel: cancel, shelves: map[string]*shelf{}}
}

// Cold is the backend itself, whose every container is made on demand.
func (p *Pool) Cold() isolate.Backend { return p.backend }

// Prepare starts a container in the background for a run that is about to come, unless there is one.
func (p *Pool) Prepare(root *isolate.Root) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.shelf(root); p.ctx.Err() == nil && len(s.ready)+s.starting <= len(s.waiting) {
		p.launch(s)
	}
}

// Start hands out a container that nothing has used, and never hands it out again.
func (p *Pool) Start(ctx context.Context, root *isolate.Root) (isolate.Container, error) {
	arrival := make(chan started, 1)
	s := p.request(root, arrival)
	select {
	case got := <-arrival:
		return got.container, got.err
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(s.waiting, arrival); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	} else if got := <-arrival; got.err == nil {
		p.deliver(s, got)
	}
	return nil, ctx.Err()
}

// request sees to it that arrival gets one answer.
func (p *Pool) request(root *isolate.Root, arrival chan started) *shelf {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.shelf(root)
	if p.ctx.Err() != nil {
		arrival <- started{err: errClosed}
		return s
	}
	s.used = time.Now()
	for len(s.ready) > 0 && !s.ready[0].Alive() {
		s.take().Destroy()
	}
	if len(s.ready) > 0 {
		arrival <- started{container: s.take()}
		p.raise(s, 1)
		p.refillSoon(s)
		return s
	}
	s.waiting, s.missed = append(s.waiting, arrival), true
	p.raise(s, s.target+1)
	if s.starting < len(s.waiting) {
		p.launch(s)
	}
	return s
}

func (s *shelf) take() isolate.Container {
	first := s.ready[0].Container
	s.ready = slices.Delete(s.ready, 0, 1)
	return first
}

func (p *Pool) shelf(root *isolate.Root) *shelf {
	s := p.shelves[root.ID]
	if s == nil {
		s = &shelf{root: root, used: time.Now()}
		p.shelves[root.ID] = s
		time.AfterFunc(shrinkInterval, func() { p.shrink(s) })
	}
	return s
}

// raise brings a shelf's target up towards want. One root may have half of the pool, so that it leaves room for others.
func (p *Pool) raise(s *shelf, want int) {
	room := p.spares
	for _, other := range p.shelves {
		room -= other.target
	}
	s.target = max(s.target, min(want, s.target+room, (p.spares+1)/2))
}

func (p *Pool) refillSoon(s *shelf) {
	time.AfterFunc(refillDelay, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.refill(s)
	})
}

func (p *Pool) refill(s *shelf) {
	for p.ctx.Err() == nil && s.starting-len(s.waiting) < min(parallelRefills, s.target-len(s.ready)) {
		p.launch(s)
	}
}

func (p *Pool) launch(s *shelf) {
	s.starting++
	p.starts.Go(func() {
		ctx, cancel := context.WithTimeout(p.ctx, startTimeout)
		defer cancel()
		container, err := p.backend.Start(ctx, s.root)
		p.mu.Lock()
		defer p.mu.Unlock()
		s.starting--
		p.deliver(s, started{container, err})
		if err == nil { // a backend that fails is tried again by the next run, not in a loop
			p.refillSoon(s)
		}
	})
}

func (p *Pool) deliver(s *shelf, got started) {
	switch {
	case len(s.waiting) > 0:
		s.waiting[0] <- got
		s.waiting = slices.Delete(s.waiting, 0, 1)
	case got.err != nil:
	case p.ctx.Err() != nil || p.shelves[s.root.ID] != s || len(s.ready) >= max(s.target, 1):
		got.container.Destroy()
	default:
		s.ready = append(s.ready, spare{got.container, time.Now()})
	}
}

func (p *Pool) shrink(s *shelf) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := time.Since(s.used) >= shelfLife && len(s.waiting) == 0
	if !s.missed {
		s.target = (s.target + 1) / 2
	}
	s.missed = false
	for len(s.ready) > 0 && (idle || len(s.ready) > max(s.target, 1) || time.Since(s.ready[0].made) >= shelfLife) {
		s.take().Destroy()
	}
	if idle || p.ctx.Err() != nil {
		s.target = 0
		delete(p.shelves, s.root.ID)
		return
	}
	time.AfterFunc(shrinkInterval, func() { p.shrink(s) })
}

// Ready counts the containers that are waiting for a run.
func (p *Pool) Ready() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.shelves {
		n += len(s.ready)
	}
	return n
}

// Close destroys the spares and closes the backend.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.cancel()
	for _, s := range p.shelves {
		for len(s.ready) > 0 {
			s.take().Destroy()
		}
	}
	p.mu.Unlock()
	p.starts.Wait()
	return p.backend.Close()
}
