package pool

import (
	"fmt"
	"slices"
	"time"

	"mcpx.dev/mcpx/broker/api"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 30 * time.Second
	// patience is the longest pause that a caller sits out; past it, the call fails at once.
	patience = 2 * time.Second
	// maxLosses bounds the notices kept for holders that may never return.
	maxLosses = 4096
)

// trouble is a streak of instances that ended without having given a result.
type trouble struct {
	failures int
	last     error
	until    time.Time
}

func (t *trouble) remaining() time.Duration {
	if t == nil {
		return 0
	}
	return max(time.Until(t.until), 0)
}

func (t *trouble) refusal() error {
	if t.remaining() <= patience {
		return nil
	}
	return api.Failf(api.KindTool, "%v (%d failures in a row; the next try is in %s)", t.last, t.failures, t.remaining().Round(time.Second)).
		WithHint("fix the server, then run `mcpx restart` to try at once")
}

// failed records an instance that did not start, or that ended by itself.
func (p *Pool) failed(in *instance, err error) {
	if in.stopping {
		return
	}
	in.stop()
	for def, t := range p.troubles {
		if time.Since(t.until) > 2*maxPause || def == in.definition && in.worked.Load() {
			delete(p.troubles, def)
		}
	}
	t := p.troubles[in.definition]
	if t == nil {
		t = &trouble{}
		p.troubles[in.definition] = t
	}
	t.failures++
	t.last, t.until = err, time.Now()
	// Trying a remote server again costs little, and must work as soon as its user has logged in.
	if t.failures > 1 && !isRemote(in.server) {
		t.until = t.until.Add(min(firstPause<<min(t.failures-2, 10), maxPause))
	}
}

func (p *Pool) crashed(in *instance) {
	p.remember(in, "ended unexpectedly")
	p.failed(in, fmt.Errorf("server %s keeps ending unexpectedly", in.key))
}

// loss is a notice that waits for the holder of an instance that is gone.
type loss struct {
	definition
	holder holder
	how    string
}

// lose stops an instance that its holder did not ask to be rid of.
func (p *Pool) lose(in *instance, how string) {
	p.remember(in, how)
	in.stop()
}

func (p *Pool) remember(in *instance, how string) {
	if in.stopping || in.released || in.calls.Load() == 0 {
		return
	}
	if len(p.losses) == maxLosses {
		p.losses = slices.Delete(p.losses, 0, 1)
	}
	p.losses = append(p.losses, loss{in.definition, in.holder, how})
}

// news tells a holder that is given a new instance what became of the one that it had.
func (p *Pool) news(def definition, h holder) (how string) {
	p.losses = slices.DeleteFunc(p.losses, func(l loss) bool {
		mine := l.holder == h && (l.definition == def || l.family == def.family && !isShared(h.scope))
		if mine {
			how = l.how
		}
		return mine
	})
	if how == "" && !isShared(h.scope) && p.find(func(in *instance) bool { return in.family == def.family && in.holder == h && in.calls.Load() > 0 }) != nil {
		return "has a new definition"
	}
	return how
}
