package run

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
)

const maxNotices = 20

// hooks connect a run's calls to its caller, as far as the caller takes part.
func (r *run) hooks() call.Hooks {
	hooks := call.Hooks{Notice: r.notice, Waiting: func(string) func() { return func() {} }, Parked: func() func() {
		r.clock.pause()
		return r.clock.resume
	}}
	if r.Stream == nil {
		return hooks
	}
	for _, wanted := range r.options.Interactive {
		switch wanted {
		case api.FrameStarting:
			hooks.Waiting = r.waiting
		case api.FrameProgress:
			hooks.Progress = func(progress api.Progress) {
				if !r.Stream.Lagging() {
					r.send(api.Frame{Type: api.FrameProgress, Progress: &progress})
				}
			}
		case api.FrameApproval:
			hooks.Approve = r.askApproval
		case api.FrameElicit:
			hooks.Elicit = r.inquire(api.FrameElicit)
		case api.FrameSample:
			hooks.Sample = r.inquire(api.FrameSample)
		}
	}
	return hooks
}

func (r *run) notice(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.notices) < maxNotices && !slices.Contains(r.notices, text) {
		r.notices = append(r.notices, text)
		if slices.Contains(r.options.Interactive, api.FrameNotice) {
			r.send(api.Frame{Type: api.FrameNotice, Text: text})
		}
	}
}

// waiting announces a run's calls to a server until one has been answered: those may have to start it.
func (r *run) waiting(namespace string) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waitedOn[namespace] >= announcedWaits {
		return func() {}
	}
	r.waitedOn[namespace]++
	r.send(api.Frame{Type: api.FrameStarting, Text: namespace})
	return func() { r.send(api.Frame{Type: api.FrameStarting}) }
}

// A first call waits twice: for the server's tools, and for its own instance.
const announcedWaits = 2

type inquiry struct {
	principal string
	answer    chan json.RawMessage
}

func (r *run) inquire(kind api.FrameType) call.Inquire {
	return func(ctx context.Context, server string, params json.RawMessage) (json.RawMessage, error) {
		if !call.Embeddable(params) {
			return nil, api.Failf(api.KindTool, "the question is nested too deeply to show")
		}
		id, open := rand.Text()+r.runner.Path.Approvals.IDSuffix, &inquiry{principal: r.Caller.Principal, answer: make(chan json.RawMessage, 1)}
		r.runner.inquiries.Store(id, open)
		defer r.runner.inquiries.Delete(id)
		r.send(api.Frame{Type: kind, Inquiry: &api.Inquiry{ID: id, Server: server, Params: params}})
		select {
		case answer := <-open.answer:
			if !bytes.HasPrefix(answer, []byte("{")) {
				return nil, errors.New("the caller gave no answer")
			}
			return answer, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *run) askApproval(ctx context.Context, parked api.Approval) (answer api.Answer, err error) {
	question, err := jsonv2.Marshal(parked, call.Lenient) // which leaves < and > as they are, for a person to read
	if err != nil {
		return answer, err
	}
	given, err := r.inquire(api.FrameApproval)(ctx, parked.Server, question)
	if err == nil {
		err = json.Unmarshal(given, &answer)
	}
	return answer, err
}

// Answer settles an inquiry of one of the caller's runs.
func (rn *Runner) Answer(caller api.Caller, request api.AnswerRequest) error {
	open, found := rn.inquiries.Load(request.ID)
	if !found || open.(*inquiry).principal != caller.Principal || !rn.inquiries.CompareAndDelete(request.ID, open) {
		return api.Failf(api.KindUsage, "that question is no longer open")
	}
	open.(*inquiry).answer <- request.Answer
	return nil
}
