package approval

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/policy"
)

// Expiry is how long a call stays parked.
const Expiry = 10 * time.Minute

// Prompt puts a question to the caller, at a terminal or through MCP elicitation. Its context ends
// when the call is settled some other way. An error denies the call.
type Prompt func(context.Context, api.Approval) (api.Answer, error)

// Options describe the run whose calls are to be parked.
type Options struct {
	RunID  string
	Caller api.Caller
	Prompt Prompt             // nil if the caller cannot be asked
	Parked func(api.Approval) // if not nil, told of each call that waits for named approvers
}

// Run parks the calls of one run, and remembers what was approved for the whole of it.
type Run struct {
	Options
	desk   *Desk
	turn   chan struct{} // the caller gets one question at a time
	grants []grant       // under the desk's lock
}

type grant struct {
	server, tool string
	rule         policy.Rule
	by           string
}

// NewRun needs no counterpart: a call leaves the desk when its context ends.
func (d *Desk) NewRun(options Options) *Run {
	return &Run{Options: options, desk: d, turn: make(chan struct{}, 1)}
}

// Ask waits until every rule is agreed to, and says who answered. A refusal, an expiry or having
// nobody to ask is a failure of kind denied; if ctx ends, the error is its cause.
func (r *Run) Ask(ctx context.Context, server, tool string, args []byte, rules []policy.Rule) (answeredBy []string, err error) {
	p := &parked{
		Approval: api.Approval{
			ID: strings.ToLower(rand.Text()[:10]) + r.desk.IDSuffix, RunID: r.RunID, Caller: r.Caller,
			Server: server, Tool: tool, Args: args, Expires: time.Now().Add(Expiry),
		},
		run: r, waiting: slices.Clone(rules), settled: make(chan struct{}),
	}
	view, open := r.park(p)
	if !open {
		return p.outcome.by, p.outcome.err
	}
	if r.Parked != nil && slices.ContainsFunc(view.Waiting, func(q api.Question) bool { return len(q.Approvers) > 0 }) {
		r.Parked(view)
	}
	waiting, stop := context.WithTimeout(ctx, Expiry)
	defer stop()
	if r.Prompt != nil {
		go r.prompt(waiting, p)
	}
	select {
	case <-p.settled:
	case <-waiting.Done():
		r.abandon(p, func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return p.denial(p.waiting[0], "nobody answered within 10 minutes")
		})
	}
	return p.outcome.by, p.outcome.err
}

// park puts a call on the desk, unless it can be settled at once.
func (r *Run) park(p *parked) (view api.Approval, open bool) {
	d := r.desk
	d.mu.Lock()
	defer d.mu.Unlock()
	d.applyGrants(p)
	if own := p.answerable(r.Caller); len(own) > 0 && r.Prompt == nil {
		d.settle(p, p.denial(own[0], "there is nobody to ask").
			WithHint("run it at a terminal or from an MCP client with elicitation, or give the rule approvers"))
	}
	if len(p.waiting) == 0 {
		return view, false
	}
	d.parked = append(d.parked, p)
	if d.arrived != nil {
		close(d.arrived)
		d.arrived = nil
	}
	return p.view(), true
}

// abandon settles a call with an error, unless an answer came first.
func (r *Run) abandon(p *parked, why func() error) {
	r.desk.mu.Lock()
	defer r.desk.mu.Unlock()
	if len(p.waiting) > 0 {
		r.desk.settle(p, why())
	}
}

func (r *Run) prompt(ctx context.Context, p *parked) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return
	}
	r.desk.mu.Lock()
	view, own := p.view(), p.answerable(r.Caller)
	r.desk.mu.Unlock()
	if len(own) == 0 {
		return
	}
	switch answer, err := r.Prompt(ctx, view); {
	case err == nil:
		_, _ = r.desk.Answer(p.ID, r.Caller, answer) // fails only if another answer came first
	case ctx.Err() == nil:
		r.abandon(p, func() error { return p.denial(own[0], "the caller could not be asked ("+err.Error()+")") })
	}
}
