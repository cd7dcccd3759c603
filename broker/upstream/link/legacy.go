package link

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

type legacy struct {
	posts Endpoint
	end   context.CancelFunc
	ended chan struct{}
}

// LegacySSE speaks the transport of 2024-11-05: replies come on one stream, which names the address to post to.
func LegacySSE(ctx context.Context, endpoint Endpoint, to Receiver) (Link, error) {
	life, end := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, end)()
	body, err := endpoint.stream(life, http.Header{})
	if err != nil {
		end()
		return nil, err
	}
	stream := newEvents(to.Limit)
	stream.follow(body)
	l := &legacy{posts: endpoint, end: end, ended: make(chan struct{})}
	if l.posts.URL, err = postAddress(endpoint, stream); err != nil {
		end()
		body.Close()
		return nil, err
	}
	go func() {
		defer close(l.ended)
		defer body.Close()
		_ = stream.relay(to, 0)
		to.Ended(fmt.Errorf("%s closed its event stream", endpoint.origin()))
	}()
	return l, nil
}

func postAddress(endpoint Endpoint, stream *events) (*url.URL, error) {
	for {
		name, err := stream.next()
		if err != nil {
			return nil, fmt.Errorf("%s named no address for messages: %w", endpoint.origin(), err)
		}
		if data := stream.data.text(); name == "endpoint" {
			address, err := endpoint.URL.Parse(strings.TrimSpace(string(data)))
			if err != nil || address.Scheme != endpoint.URL.Scheme || !strings.EqualFold(address.Host, endpoint.URL.Host) {
				return nil, fmt.Errorf("%s asks for messages at an address outside its own origin", endpoint.origin())
			}
			return address, nil
		}
	}
}

func (l *legacy) Send(ctx context.Context, msg *Outgoing) error {
	header := http.Header{"Content-Type": {"application/json"}}
	if msg.Version != "" {
		header.Set(versionHeader, msg.Version)
	}
	resp, err := l.posts.do(ctx, http.MethodPost, header, msg.JSON)
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, resp.Body, maxBodyRead)
	resp.Body.Close()
	return nil
}

func (l *legacy) Close() error {
	l.end()
	<-l.ended
	return nil
}
