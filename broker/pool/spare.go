package pool

import (
	"slices"

	"mcpx.dev/mcpx/broker/config"
)

// warmth is the latest definition of a server that has a min.
type warmth struct {
	definition
	server  *config.Server
	starter string
	quotas  []Quota
}

// Warm starts the spares that the servers' min settings ask for. It does not wait for them.
func (r *Run) Warm(servers []*config.Server) {
	for _, server := range servers {
		if server.Pool.Min > 0 && server.Unusable == nil {
			def := define(server, r.caller.Principal)
			r.pool.mu.Lock()
			r.want(def, server)
			r.pool.settle()
			r.pool.mu.Unlock()
		}
	}
}

func (r *Run) want(def definition, server *config.Server) {
	if server.Pool.Min > 0 {
		r.pool.warm[def.family] = warmth{def, server, r.caller.Principal, r.quotas}
	} else {
		delete(r.pool.warm, def.family)
	}
}

// surplus is how many more instances are ready than min asks for.
// Where all callers share one instance, that one is all that need be ready.
func (p *Pool) surplus(w warmth) int {
	shared := isShared(scopeOf(w.server))
	ready := 0
	for _, in := range p.instances {
		if in.definition == w.definition && !in.stopping && (shared || in.isSpare()) {
			ready++
		}
	}
	if shared {
		return ready - 1
	}
	return ready - w.server.Pool.Min
}

func (p *Pool) keepsWarm(in *instance) bool {
	w := p.warm[in.family]
	return w.definition == in.definition && (in.isSpare() || isShared(in.holder.scope)) && p.surplus(w) <= 0
}

// replenish starts spares in room that nobody is waiting for.
func (p *Pool) replenish() {
	for _, w := range p.warm {
		// A server that keeps failing is started only on demand.
		if t := p.troubles[w.definition]; p.closed || t != nil && t.failures > 1 {
			continue
		}
		contested := slices.ContainsFunc(p.waiters, func(other *waiter) bool {
			return other.principal == w.principal || other.file == w.file && other.key == w.key
		})
		for !contested && p.surplus(w) < 0 && p.full(w.family, w.server, w.quotas) == nil {
			p.start(w.definition, w.server, w.starter)
		}
	}
}
