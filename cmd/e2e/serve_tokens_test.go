package e2e

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

// serveBearer sends whichever token it holds at the time.
type serveBearer struct{ token atomic.Value }

func (b *serveBearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token.Load().(string))
	return http.DefaultTransport.RoundTrip(r)
}

func TestServeSessionsBelongToTheirToken(t *testing.T) {
	t.Parallel()
	address := testbed.FreeAddress(t)
	system := systemWith(t, "version: 1").Up("--listen", address)
	create := func(args ...string) string {
		return strings.TrimSpace(system.Must(append([]string{"token", "create"}, args...)...))
	}
	connect := func(token string) (agent, *serveBearer) {
		bearer := &serveBearer{}
		bearer.token.Store(token)
		link := &mcp.StreamableClientTransport{Endpoint: "http://" + address + "/mcp", HTTPClient: &http.Client{Transport: bearer}, DisableStandaloneSSE: true}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), link, &mcp.ClientSessionOptions{ProtocolVersion: serveOld})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { session.Close() })
		return agent{session, t}, bearer
	}

	ci := create("ci")
	borrowed, bearer := connect(ci)
	borrowed.want("call", `{"tool":"t.count"}`, `{"n":1}`)
	bearer.token.Store(create("other"))
	if _, err := borrowed.ListTools(t.Context(), nil); !errors.Is(err, mcp.ErrSessionMissing) {
		t.Errorf("another principal in the session: %v", err)
	}

	busy, _ := connect(ci)
	reused, bearer := connect(ci)
	go func() {
		_, _ = busy.CallTool(t.Context(), &mcp.CallToolParams{Name: "mcpx_call", Arguments: testbed.Object{"tool": "t.halfway"}})
	}()
	testbed.Eventually(t, "the run has started", func() bool { return len(system.Status().Runs) == 1 })
	system.Must("token", "revoke", "ci")
	testbed.Eventually(t, "the run has ended", func() bool { return len(system.Status().Runs) == 0 })
	bearer.token.Store(create("ci", "--allow=t.say"))
	reused.want("call", `{"tool":"t.count"}`, "ERROR failed (denied)")
}
