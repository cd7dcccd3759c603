// Package client speaks the broker's HTTP API. The command line and the MCP door are both built on it.
package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"time"

	"mcpx.dev/mcpx/broker/api"
)

// Client reaches one broker. Every error that it gives is an *api.Failure.
type Client struct {
	// Dial opens a connection for one request, and gives the headers that this broker may be sent.
	// Connections are not reused, so that a broker which leaves never leaves a request in doubt.
	Dial func(ctx context.Context) (net.Conn, http.Header, error)
	// Session and Parent name the session of requests that name none.
	Session, Parent string
}

const (
	// How often a broker may answer that it is being replaced. One that drains answers only when it is done.
	replacementTries = 3000
	// How long a cancelled request waits for its result.
	lastWordsPatience = 2 * time.Second
)

// Send makes one request, and gives a reply whose status is 200. Closing its body ends the request.
func (c *Client) Send(ctx context.Context, method, target string, body []byte) (*http.Response, error) {
	var route string
	for tries := 0; ; tries++ {
		if err := ctx.Err(); err != nil {
			return nil, lost(ctx, err)
		}
		reply, err := c.roundTrip(ctx, method, target, route, body)
		if err != nil {
			return nil, lost(ctx, err)
		}
		if reply.StatusCode == http.StatusOK {
			return reply, nil
		}
		var refusal api.Refusal
		err = json.NewDecoder(reply.Body).Decode(&refusal)
		reply.Body.Close()
		if reply.Header.Get(api.HeaderRetry) != "" && tries < replacementTries {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if right := reply.Header.Get(api.HeaderRoute); right != "" && route == "" {
			route = right // the wrong replica did nothing
			continue
		}
		if err != nil || refusal.Failure == nil {
			return nil, api.Failf(api.KindUnavailable, "the broker answered %s to %s", reply.Status, target)
		}
		return nil, refusal.Failure
	}
}

func (c *Client) roundTrip(ctx context.Context, method, target, route string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://mcpx"+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	conn, header, err := c.Dial(ctx)
	if err != nil {
		return nil, api.AsFailure(err, api.KindUnavailable)
	}
	stop := context.AfterFunc(ctx, func() {
		// The broker takes this for a hang-up, yet can still say which calls were made.
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		_ = conn.SetDeadline(time.Now().Add(lastWordsPatience))
	})
	hangUp := func() error {
		stop()
		return conn.Close()
	}
	if header != nil {
		request.Header = header
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, application/x-ndjson")
	request.Header.Set(api.HeaderSession, c.Session)
	request.Header.Set(api.HeaderParent, c.Parent)
	if route != "" {
		request.Header.Set(api.HeaderRoute, route)
	}
	// A broker may refuse before it has read everything, and its reason beats a broken pipe.
	writeErr := request.Write(conn)
	reply, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		_ = hangUp()
		return nil, cmp.Or(writeErr, err)
	}
	reply.Body = replyBody{reply.Body, hangUp}
	return reply, nil
}

// replyBody closes by hanging up; net/http's own would read a stream to its end first.
type replyBody struct {
	io.Reader
	hangUp func() error
}

func (b replyBody) Close() error { return b.hangUp() }

func lost(ctx context.Context, err error) *api.Failure {
	if ctx.Err() != nil {
		return api.Failf(api.KindCancelled, "interrupted")
	}
	if failure, ok := err.(*api.Failure); ok { //nolint:errorlint // never wrapped here
		return failure
	}
	return api.Failf(api.KindUnavailable, "lost the broker: %v", err).
		WithHint("calls may have been made; mcpx audit log shows which")
}
