package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/upstream/link"
)

const (
	discover = "server/discover"
	// discoverPatience is how long a server that may be ignoring server/discover gets before initialize follows.
	discoverPatience = 2 * time.Second
	// relistenPause spaces the attempts to subscribe again to a server's changes.
	relistenPause = 5 * time.Second
)

// handshake has go-sdk agree on a revision: the given one, or the newest. On failure it closes the link.
func (s *session) handshake(ctx context.Context, protocol string) (err error) {
	// No roots: a client's root would replace a file server's allowed directories.
	self := &mcp.Implementation{Name: "mcpx", Version: cmp.Or(s.conn.options.Version, "unknown")}
	can := &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}}}
	if s.conn.server.Sampling {
		can.Sampling = &mcp.SamplingCapabilities{} //nolint:staticcheck // deprecated in 2026-07-28, and still what servers ask for
	}
	client := mcp.NewClient(self, &mcp.ClientOptions{
		Capabilities: can,
		// Having handlers makes go-sdk subscribe. Receive takes the notifications before it would.
		ToolListChangedHandler:     func(context.Context, *mcp.ToolListChangedRequest) {},
		PromptListChangedHandler:   func(context.Context, *mcp.PromptListChangedRequest) {},
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) {},
	})
	s.bridge.probing = protocol == ""
	s.sdk, err = client.Connect(ctx, s.bridge, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	if err != nil {
		err = cmp.Or(context.Cause(ctx), context.Cause(s.life), s.bridge.failure(), err)
		_ = s.close()
		return err
	}
	if s.Protocol = s.sdk.InitializeResult().ProtocolVersion; s.bridge.version() < link.Stateless {
		s.Protocol = min(s.Protocol, lastStateful) // it began with initialize, whatever it claims
	}
	if forced := s.conn.server.Protocol; forced != "" && forced != s.Protocol {
		_ = s.close()
		return fmt.Errorf(`it speaks protocol %s, but its "protocol" setting forces %s`, s.Protocol, forced)
	}
	if s.Protocol >= link.Stateless {
		s.meta = s.bridge.statelessMeta()
	}
	return nil
}

// bridge is the transport that go-sdk sees: the session's link, less the calls and the server's requests.
type bridge struct {
	session  *session
	probing  bool
	incoming chan jsonrpc.Message
	closed   context.Context
	close    context.CancelFunc

	mu       sync.Mutex
	protocol string          // what the messages so far say
	meta     json.RawMessage // of the last server/discover
	methods  map[int64]string
	err      error // the last failure to send, which go-sdk would flatten into text
}

func newBridge(s *session) *bridge {
	b := &bridge{session: s, incoming: make(chan jsonrpc.Message, 64), methods: map[int64]string{}}
	b.closed, b.close = context.WithCancel(s.life)
	return b
}

func (b *bridge) Connect(context.Context) (mcp.Connection, error) { return b, nil }
func (b *bridge) SessionID() string                               { return "" }

func (b *bridge) Close() error {
	b.close()
	return nil
}

func (b *bridge) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-b.incoming:
		return msg, nil
	case <-b.closed.Done():
		return nil, io.EOF
	}
}

func (b *bridge) version() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.protocol
}

func (b *bridge) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func (b *bridge) statelessMeta() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append(b.meta[1:len(b.meta)-1:len(b.meta)-1], ',')
}

func (b *bridge) Write(ctx context.Context, msg jsonrpc.Message) error {
	text, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	req := msg.(*jsonrpc.Request) // go-sdk is given nothing to answer
	out := b.note(req, text)
	if out.ID == 0 {
		return b.session.link.Send(ctx, out)
	}
	if err := b.failure(); err != nil && !wasReached(err) {
		return err
	}
	if req.Method == discover && b.probing && b.session.Transport == "" {
		time.AfterFunc(discoverPatience, func() { b.refuse(req.ID, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound}) })
	}
	go b.request(req.ID, out)
	return nil
}

// note keeps from go-sdk's request what later messages must repeat.
func (b *bridge) note(req *jsonrpc.Request, text []byte) *link.Outgoing {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch req.Method {
	case discover:
		var params struct {
			Meta json.RawMessage `json:"_meta"`
		}
		var meta map[string]any
		_ = errors.Join(json.Unmarshal(req.Params, &params), json.Unmarshal(params.Meta, &meta))
		b.meta = params.Meta
		b.protocol, _ = meta[mcp.MetaKeyProtocolVersion].(string)
	case "initialize":
		b.protocol = ""
	}
	id, _ := req.ID.Raw().(int64)
	if id != 0 {
		b.methods[id] = req.Method
	}
	return &link.Outgoing{JSON: text, ID: id, Method: req.Method, Version: b.protocol}
}

func (b *bridge) request(id jsonrpc.ID, out *link.Outgoing) {
	err := b.session.link.Send(b.closed, out)
	for out.Method == "subscriptions/listen" && err != nil {
		if status, ok := errors.AsType[*link.Status](err); ok && status.Code < 500 {
			break
		}
		select {
		case <-b.closed.Done():
			return
		case <-time.After(relistenPause):
			err = b.session.link.Send(b.closed, out)
		}
	}
	wire := &jsonrpc.Error{Code: jsonrpc.CodeInternalError}
	b.mu.Lock()
	b.err = err
	b.mu.Unlock()
	if status, ok := errors.AsType[*link.Status](err); ok {
		_ = json.Unmarshal(status.RPC, wire) // it may name the revisions that the server speaks
	}
	if err != nil {
		b.refuse(id, wire)
	}
}

// refuse answers in the server's place. go-sdk ignores it if the server has answered.
func (b *bridge) refuse(id jsonrpc.ID, why *jsonrpc.Error) {
	select {
	case b.incoming <- &jsonrpc.Response{ID: id, Error: why}:
	case <-b.closed.Done():
	}
}

func (b *bridge) deliver(msg *link.Message) {
	b.mu.Lock()
	var agreed struct {
		ProtocolVersion   string
		SupportedVersions []string
	}
	switch b.methods[msg.Answers()] {
	case discover:
		_ = json.Unmarshal(msg.Result, &agreed)
		b.session.discovered.Store(len(agreed.SupportedVersions) > 0)
	case "initialize":
		_ = json.Unmarshal(msg.Result, &agreed)
		b.protocol = min(agreed.ProtocolVersion, lastStateful)
	}
	b.mu.Unlock()
	decoded, _ := jsonrpc.DecodeMessage(msg.Raw)
	if response, ok := decoded.(*jsonrpc.Response); ok {
		select {
		case b.incoming <- response:
		case <-b.closed.Done():
		}
	}
}
