package upstream

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/config"
)

const form = `{"message":"m","requestedSchema":{"type":"object","properties":{"who":{"type":"string"},"n":{"type":"integer","default":7}}}}`

// listener answers every question with its own name.
func listener(id string) Listener {
	answer := func(context.Context, json.RawMessage) (json.RawMessage, error) {
		return json.RawMessage(`{"action":"accept","content":{"who":"` + id + `"}}`), nil
	}
	return Listener{ID: id, Elicit: answer, Sample: answer}
}

func asks(method string, caller Listener) Request {
	return Request{Method: CallTool, Name: method, Args: json.RawMessage(form), Caller: caller}
}

func TestAQuestionGoesToTheCallerThatRaisedIt(t *testing.T) {
	eachTransport(t, streaming, func(b *bed, server *config.Server) {
		c := b.connect(server)
		defer b.hang(c, listener("a"))() //nolint:errcheck // it ends in cancellation
		b.contains(b.call(c, asks(elicit, listener("a"))), `"who":"a"`, `"n":7`)
		b.contains(b.call(c, asks(elicit, Listener{ID: "a"})), "decline")
		b.contains(b.call(c, asks(sample, listener("a"))), "refused")
		sampling := *server
		sampling.Sampling = true
		if server.URL == "" {
			b.contains(b.call(b.connect(&sampling), asks(sample, listener("a"))), `"who":"a"`)
		}
	})
}

func TestAQuestionThatCannotBeTracedIsDeclined(t *testing.T) {
	eachTransport(t, "stdio legacy", func(b *bed, server *config.Server) {
		c := b.connect(server)
		giveUp := b.hang(c, listener("other"))
		b.contains(b.call(c, asks(elicit, listener("a"))), "decline")
		_ = giveUp() // the server may well go on with it
		b.contains(b.call(c, asks(elicit, listener("a"))), "decline")
	})
}

func TestARequestsOwnStreamTracesItsQuestion(t *testing.T) {
	eachTransport(t, "events", func(b *bed, server *config.Server) {
		c := b.connect(server)
		defer b.hang(c, listener("other"))() //nolint:errcheck // it ends in cancellation
		b.contains(b.call(c, asks(elicit, listener("a"))), `"who":"a"`)
	})
}

func TestAStatelessServerAsksMirrorsAndChanges(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "stateless"}, nil)
	add := func(name, header string) {
		schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"` + header + `"}}}`)
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if req.Params.RequestState == "" {
				question := &mcp.ElicitParams{Message: "m", RequestedSchema: json.RawMessage(`{"type":"object"}`)}
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": question}, RequestState: "asked"}, nil
			}
			return &mcp.CallToolResult{StructuredContent: map[string]any{"got": req.Params.InputResponses, "header": req.Extra.Header.Get("Mcp-Param-" + header)}}, nil
		})
	}
	add("ask", "Region")
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)
	b := newBed(t)
	c := b.connect(remote(web.URL))
	req := Request{Method: CallTool, Name: "ask", Args: json.RawMessage(`{"region":"zürich"}`), Caller: listener("a")}
	b.contains(b.call(c, req), `"who":"a"`, "=?base64?esO8cmljaA==?=")

	// The first round has run, though its caller gives up before the second.
	ctx, giveUp := context.WithCancel(t.Context())
	req.Caller.Elicit = func(context.Context, json.RawMessage) (json.RawMessage, error) {
		giveUp()
		return json.RawMessage(`{"action":"cancel"}`), nil
	}
	if _, err := c.Call(ctx, req); err == nil || classify(err).Outcome != Unknown {
		t.Errorf("got %#v", err)
	}
	for len(b.changed) == 0 { // the subscription is made in the background
		add("ask", "Zone")
		b.contains(b.call(c, tool("ask", `{"region":"eu"}`)), "decline", `"header":"eu"`)
	}
}

func TestOpenQuestionsAreBounded(t *testing.T) {
	eachTransport(t, "stdio", func(b *bed, server *config.Server) {
		var open atomic.Int32
		c, pester := b.connect(server), tool("pester", "")
		pester.Caller.Elicit = func(ctx context.Context, _ json.RawMessage) (json.RawMessage, error) {
			open.Add(1)
			<-ctx.Done()
			return nil, ctx.Err()
		}
		b.call(c, pester)
		b.call(c, tool("exact", ""))
		if open.Load() > 100 {
			b.Errorf("%d questions are open", open.Load())
		}
	})
}
