// Package approval parks calls that policy asks about, until those entitled agree or refuse.
package approval

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/policy"
)

// Desk holds a broker's parked calls. The zero value is ready, and safe for parallel use.
type Desk struct {
	// IDSuffix ends the ID of each parked call, so that a proxy can find its replica.
	IDSuffix string

	mu      sync.Mutex
	parked  []*parked     // oldest first
	arrived chan struct{} // closed at the next arrival; nil while nobody watches
}

// A parked call. The desk's lock guards waiting, and outcome until settled is closed.
type parked struct {
	api.Approval
	run     *Run
	waiting []policy.Rule
	outcome outcome
	settled chan struct{}
}

type outcome struct {
	by  []string
	err error
}

func (p *parked) view() api.Approval {
	view := p.Approval
	for _, rule := range p.waiting {
		view.Waiting = append(view.Waiting, Question(rule))
	}
	return view
}

// Question is a rule as clients see it.
func Question(rule policy.Rule) api.Question {
	return api.Question{Rule: rule.Name, File: rule.File, Line: rule.Line, Reason: rule.Reason, Approvers: rule.Approvers}
}

// answerable gives the rules that someone may answer for.
func (p *parked) answerable(who api.Caller) []policy.Rule {
	own := who.Principal == p.Caller.Principal
	return slices.DeleteFunc(slices.Clone(p.waiting), func(rule policy.Rule) bool {
		if len(rule.Approvers) == 0 {
			return !own
		}
		return own || !rule.Approvers.Include(policy.Caller(who))
	})
}

func (p *parked) visibleTo(who api.Caller) bool {
	return who.Principal == p.Caller.Principal || len(p.answerable(who)) > 0
}

// List gives the calls that someone made or may answer for, oldest first.
func (d *Desk) List(who api.Caller) []api.Approval {
	d.mu.Lock()
	defer d.mu.Unlock()
	list := []api.Approval{}
	for _, p := range d.parked {
		if p.visibleTo(who) {
			list = append(list, p.view())
		}
	}
	return list
}

// Waiting counts everyone's parked calls.
func (d *Desk) Waiting() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.parked)
}

// Watch gives what List does, and then each new call, until ctx ends.
func (d *Desk) Watch(ctx context.Context, who api.Caller) iter.Seq[api.Approval] {
	return func(yield func(api.Approval) bool) {
		var seen map[string]bool
		for {
			arrived := d.nextArrival()
			listed := map[string]bool{}
			for _, approval := range d.List(who) {
				if listed[approval.ID] = true; !seen[approval.ID] && !yield(approval) {
					return
				}
			}
			seen = listed
			select {
			case <-arrived:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (d *Desk) nextArrival() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.arrived == nil {
		d.arrived = make(chan struct{})
	}
	return d.arrived
}

// Answer gives someone's answer to a parked call. It returns the call, with what it still waits for.
func (d *Desk) Answer(id string, who api.Caller, answer api.Answer) (api.Approval, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.parked, func(p *parked) bool { return p.ID == id && p.visibleTo(who) })
	if i < 0 {
		return api.Approval{}, api.Failf(api.KindUsage, "no call %.40q is waiting for you", id).
			WithHint("it may have been answered, cancelled or have expired; see `mcpx approvals list`")
	}
	p := d.parked[i]
	rules := p.answerable(who)
	switch {
	case len(rules) == 0:
		return api.Approval{}, api.Failf(api.KindDenied, "only %s may answer for this call, and never the one who made it", strings.Join(p.waiting[0].Approvers, " or "))
	case !answer.Approve:
		how := who.User + " refused it"
		if answer.Reason != "" {
			how += ": " + answer.Reason
		}
		p.outcome.by = []string{who.User}
		d.settle(p, p.denial(rules[0], how))
	case answer.ForRun:
		for _, rule := range rules {
			p.run.grants = append(p.run.grants, grant{p.Server, p.Tool, rule, who.User})
		}
		for _, other := range slices.Clone(d.parked) {
			if other.run == p.run {
				d.applyGrants(other)
			}
		}
	default:
		for _, rule := range rules {
			d.agree(p, rule, who.User)
		}
	}
	return p.view(), nil
}

func (d *Desk) applyGrants(p *parked) {
	for _, g := range p.run.grants {
		if g.server == p.Server && g.tool == p.Tool {
			d.agree(p, g.rule, g.by)
		}
	}
}

func (d *Desk) agree(p *parked, rule policy.Rule, by string) {
	if !slices.ContainsFunc(p.waiting, rule.Same) {
		return
	}
	if !slices.Contains(p.outcome.by, by) {
		p.outcome.by = append(p.outcome.by, by)
	}
	if p.waiting = slices.DeleteFunc(p.waiting, rule.Same); len(p.waiting) == 0 {
		d.settle(p, nil)
	}
}

func (d *Desk) settle(p *parked, err error) {
	d.parked = slices.DeleteFunc(d.parked, func(other *parked) bool { return other == p })
	p.waiting, p.outcome.err = nil, err
	close(p.settled)
}

func (p *parked) denial(rule policy.Rule, how string) *api.Failure {
	return api.Failf(api.KindDenied, "%s.%s is denied: %s; it needs approval under %s", p.Server, p.Tool, how, rule)
}
