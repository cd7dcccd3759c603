package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"mcpx.dev/mcpx/broker/upstream/link"
)

// The questions that a server may ask a caller.
const (
	elicit = "elicitation/create"
	sample = "sampling/createMessage"
)

const (
	// maxRounds bounds how often one call may come back asking for input.
	maxRounds = 10
	// spareQuestions is how many requests a server may have open, besides one for each call.
	spareQuestions = 64
)

// admitQuestion makes room for a server's request. One that finds none is dropped, since even
// a refusal would have to wait for the server to read it.
func (s *session) admitQuestion() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.questions.Load() >= int64(spareQuestions+len(s.pending)) {
		return false
	}
	s.questions.Add(1)
	return true
}

// askerOf finds a call of the one run that can have raised a question, or nil if that is in doubt.
func (s *session) askerOf(during int64) *pending {
	s.mu.Lock()
	defer s.mu.Unlock()
	if during != 0 {
		return s.pending[during]
	}
	var asker *pending
	var newest int64
	for id, call := range s.pending {
		if call.Name == "" {
			continue // a listing asks nothing
		}
		if asker != nil && (call.Caller.ID == "" || call.Caller.ID != asker.Caller.ID) {
			return nil
		}
		if id > newest {
			asker, newest = call, id
		}
	}
	s.forgetAbandoned()
	for run := range s.abandoned {
		if asker != nil && run != asker.Caller.ID && run != "" {
			return nil
		}
	}
	return asker
}

func (s *session) forgetAbandoned() {
	maps.DeleteFunc(s.abandoned, func(_ string, until time.Time) bool { return time.Now().After(until) })
}

// reply answers a question that came as a request, as they do in the revisions that have a session.
func (s *session) reply(question *link.Message, asker *pending) {
	defer s.questions.Add(-1)
	ctx, caller := s.life, Listener{}
	if asker != nil && question.Flaw == nil {
		ctx, caller = asker.ctx, asker.Caller
	}
	member := "result"
	answer, err := s.conn.ask(ctx, caller, question.Method, question.Params)
	if err != nil {
		refusal := jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
		if question.Method != elicit && question.Method != sample {
			refusal.Code = jsonrpc.CodeMethodNotFound
		}
		member = "error"
		answer, _ = json.Marshal(refusal)
	}
	s.sendAside("", fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%q:%s}`, question.ID, member, answer))
}

func (c *conn) ask(ctx context.Context, caller Listener, method string, params json.RawMessage) (json.RawMessage, error) {
	switch {
	case method == "ping":
		return json.RawMessage("{}"), nil
	case method == elicit && caller.Elicit != nil:
		answer, err := caller.Elicit(ctx, params)
		if err != nil {
			return nil, err
		}
		return withDefaults(params, answer), nil
	case method == elicit:
		if caller.Notice != nil {
			caller.Notice(fmt.Sprintf("server %s asked the user a question, which was declined because this caller cannot be asked", c.server.Key))
		}
		return json.RawMessage(`{"action":"decline"}`), nil
	case method == sample && !c.server.Sampling:
		return nil, errors.New(`sampling is off for this server; "sampling": true in its "mcpx" settings allows it`)
	case method == sample && caller.Sample != nil:
		return caller.Sample(ctx, params)
	}
	return nil, fmt.Errorf("this caller cannot answer %s", method)
}

// withDefaults fills the fields that an accepted form left out.
func withDefaults(params, answer json.RawMessage) json.RawMessage {
	var form struct {
		RequestedSchema struct {
			Properties map[string]struct{ Default json.RawMessage }
		}
	}
	var filled struct {
		Action  string                     `json:"action"`
		Content map[string]json.RawMessage `json:"content"`
	}
	if json.Unmarshal(params, &form) != nil || json.Unmarshal(answer, &filled) != nil || filled.Action != "accept" {
		return answer
	}
	content := map[string]json.RawMessage{}
	for name, field := range form.RequestedSchema.Properties {
		if field.Default != nil {
			content[name] = field.Default
		}
	}
	if len(content) == 0 {
		return answer
	}
	maps.Copy(content, filled.Content)
	filled.Content = content
	answer, _ = json.Marshal(filled)
	return answer
}

// inputRequired is how a stateless server asks: the call is sent again, with the answers, to go on.
type inputRequired struct {
	ResultType    string
	RequestState  json.RawMessage
	InputRequests map[string]struct {
		Method string
		Params json.RawMessage
	}
}

func (c *conn) supplyInput(ctx context.Context, r *request, result json.RawMessage) (json.RawMessage, error) {
	for round := 0; bytes.Contains(result, []byte(`input_required"`)); round++ {
		var wanted inputRequired
		if json.Unmarshal(result, &wanted) != nil || wanted.ResultType != "input_required" {
			break
		}
		if round == maxRounds {
			return nil, &Error{Outcome: Answered, Err: fmt.Errorf("the server still asked for more input after %d rounds", maxRounds)}
		}
		answers := map[string]json.RawMessage{}
		var err error
		for _, key := range slices.Sorted(maps.Keys(wanted.InputRequests)) {
			question := wanted.InputRequests[key]
			if answers[key], err = c.ask(ctx, r.Caller, question.Method, question.Params); err != nil {
				return nil, &Error{Outcome: Answered, Err: fmt.Errorf("the server needs input: %w", err)}
			}
		}
		r.extra = nil
		if len(answers) > 0 {
			text, err := json.Marshal(answers)
			if err != nil {
				return nil, &Error{Outcome: Answered, Err: fmt.Errorf("the answer to the server's question: %w", err)}
			}
			r.extra = fmt.Appendf(r.extra, `"inputResponses":%s,`, text)
		}
		if wanted.RequestState != nil {
			r.extra = fmt.Appendf(r.extra, `"requestState":%s,`, wanted.RequestState)
		}
		if result, err = c.exchange(ctx, r); err != nil {
			if classify(err).Outcome == NotSent {
				err = &Error{Outcome: Unknown, Err: err} // an earlier round was sent
			}
			return nil, err
		}
	}
	return result, nil
}
