package outbound

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"mcpx.dev/mcpx/broker/upstream"
	"mcpx.dev/mcpx/limits"
)

// Response is an answer that has been read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send makes one request, never again if it may have run, and reads at most limit bytes of the
// decompressed answer. Every error is an *upstream.Error, and quotes no more of the URL than its origin.
func Send(client *http.Client, req *http.Request, limit int64) (*Response, error) {
	var sent progress
	ctx := httptrace.WithClientTrace(context.WithValue(req.Context(), progressKey{}, &sent), &httptrace.ClientTrace{
		WroteHeaders:         func() { sent.requests.Add(1) },
		GotFirstResponseByte: func() { sent.answers.Add(1) },
	})
	failed := func(outcome upstream.Outcome, err error) error {
		return &upstream.Error{Outcome: outcome, Err: fmt.Errorf("%s %s: %w", req.Method, Origin(req.URL), err)}
	}

	resp, err := client.Do(req.WithContext(ctx))
	if err != nil {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		if known, ok := errors.AsType[*upstream.Error](err); ok {
			return nil, known
		}
		switch {
		case resp != nil: // a redirect that was not followed
			return nil, failed(upstream.Answered, err)
		case sent.requests.Load() == 0:
			return nil, failed(upstream.NotSent, err)
		}
		return nil, failed(upstream.Unknown, err)
	}
	defer resp.Body.Close()

	tooLong := &limits.Exceeded{Key: limits.Message, Amount: limit}
	if resp.ContentLength > limit && req.Method != http.MethodHead {
		return nil, failed(upstream.Answered, tooLong)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return nil, failed(upstream.Answered, fmt.Errorf("the answer (status %d) was cut short: %w", resp.StatusCode, err))
	}
	if int64(len(body)) > limit {
		return nil, failed(upstream.Answered, tooLong)
	}
	return &Response{Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
}

// progress counts what one Send has put on the wire. A redirect or a renewed token makes it more than one.
type progress struct{ requests, answers atomic.Int32 }

type progressKey struct{}

// refuseReplay stops net/http from repeating a request that it takes for harmless, as it does
// when a connection that was kept open closes without an answer.
func refuseReplay(ctx context.Context) error {
	if sent, ok := ctx.Value(progressKey{}).(*progress); ok && sent.requests.Load() > sent.answers.Load() {
		return errors.New("the connection closed before an answer came")
	}
	return nil
}
