package upstream

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAForgottenSessionIsRenewedOnce(t *testing.T) {
	t.Parallel()
	b, f := newBed(t), new(fake)
	c := b.connect(f.overHTTP(t, "json"))
	f.sessions.Add(1)
	var notices atomic.Int32
	var calls sync.WaitGroup
	for range 5 {
		calls.Go(func() {
			req := tool("exact", "")
			req.Caller.Notice = func(string) { notices.Add(1) }
			if _, err := c.Call(t.Context(), req); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if f.runs.Load() != 5 || f.sessions.Load() != 3 || notices.Load() == 0 {
		t.Errorf("%d runs, %d sessions, %d notices", f.runs.Load(), f.sessions.Load(), notices.Load())
	}
}

func TestACallThatMayHaveRunIsNotRepeated(t *testing.T) {
	t.Parallel()
	b, f := newBed(t), new(fake)
	c := b.connect(f.overHTTP(t, "json"))
	if lost := b.fails(c, tool("drop", ""), Unknown, "http://127.0.0.1:"); f.runs.Load() != 1 || strings.Contains(lost.Error(), secret) {
		t.Errorf("%d runs: %v", f.runs.Load(), lost)
	}
	b.call(c, tool("exact", ""))
}

func TestCallsDoNotNeedTheGETStream(t *testing.T) {
	t.Parallel()
	for _, quirk := range []string{"get-hangs", "get-closes"} {
		b := newBed(t)
		b.call(b.connect((&fake{quirk: quirk}).overHTTP(t, "events")), tool("exact", ""))
	}
}

func TestWhatIsNoMCPServerIsNamedWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	for want, handler := range map[string]http.HandlerFunc{
		"answered 401 Unauthorized: bad key [redacted] in /mcp?…": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "bad key "+secret+" in "+r.URL.String(), http.StatusUnauthorized)
		},
		"answered 404 Not Found": http.NotFound,
		`"text/html"`:            func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"outside its own origin": func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				w.WriteHeader(http.StatusMethodNotAllowed)
			}
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "event: endpoint\ndata: https://"+r.Host+"/messages\n\n")
		},
		"connection refused": nil,
	} {
		b, server := newBed(t), httptest.NewServer(handler)
		if handler == nil {
			server.Close()
		}
		_, err := b.Dial(b.context(), remote(strings.Replace(server.URL, "//", "//user:private@", 1)+"/mcp?key=private"), "")
		server.Close()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "private") {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestAToolsOwnTalkOfASessionRepeatsNothing(t *testing.T) {
	t.Parallel()
	b, f := newBed(t), new(fake)
	_ = b.fails(b.connect(f.overHTTP(t, "json")), tool("blame", ""), Answered, "paid")
	if f.runs.Load() != 1 {
		t.Errorf("it ran %d times", f.runs.Load())
	}
}
