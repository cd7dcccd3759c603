package fetch

import (
	"bytes"
	"context"
	"net/http"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpx.dev/mcpx/broker/upstream"
	"mcpx.dev/mcpx/broker/upstream/outbound"
)

// Response is what a script gets. A redirect or a status of 400 or more is a response like any other.
type Response struct {
	Status     int               `json:"status"`
	StatusText string            `json:"statusText"`
	Headers    map[string]string `json:"headers"` // names in lower case
	Body       string            `json:"body"`
	// Blob is in place of a Body that is not UTF-8. Redaction knows a member of this name for base64.
	Blob []byte `json:"blob,omitempty"`
}

// Do sends the request once and gives a Response as JSON, whose body is at most limit bytes.
// Every error is an *upstream.Error.
func (r *Request) Do(ctx context.Context, clients *outbound.Clients, principal string, limit int64) ([]byte, error) {
	client, err := clients.Grant(r.grant, principal)
	if err != nil {
		return nil, &upstream.Error{Err: err}
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.body))
	if err != nil {
		return nil, &upstream.Error{Err: err}
	}
	for name, value := range r.Headers {
		req.Header.Set(name, value)
	}
	answer, err := outbound.Send(client, req, limit)
	if err != nil {
		return nil, err
	}
	resp := Response{Status: answer.Status, StatusText: http.StatusText(answer.Status), Headers: answer.Headers()}
	if utf8.Valid(answer.Body) {
		resp.Body = string(answer.Body)
	} else {
		resp.Blob = answer.Body
	}
	result, err := json.Marshal(resp, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, &upstream.Error{Outcome: upstream.Answered, Err: err}
	}
	return result, nil
}
