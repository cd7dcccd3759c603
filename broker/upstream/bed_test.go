package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream/process"
	"mcpx.dev/mcpx/isolate/testkit"
)

const secret = "hunter2-hunter2-hunter2"

// bed is a Dialer with a cache of its own.
type bed struct {
	testing.TB
	*Dialer
	changed chan struct{}
}

func newBed(t testing.TB) *bed {
	b := &bed{TB: t, changed: make(chan struct{}, 100)}
	b.Dialer = NewDialer(Options{
		Supervisor:  process.NewSupervisor(testkit.Program(t, "cmd/mcpx-guest")),
		HTTPClient:  func(*config.Server, string) (*http.Client, error) { return http.DefaultClient, nil },
		Redact:      func(_, text string) string { return strings.ReplaceAll(text, secret, "[redacted]") },
		ListChanged: func(*config.Server, string) { b.changed <- struct{}{} },
		CacheDir:    t.TempDir(),
	})
	return b
}

func command(program string, args ...string) *config.Server {
	return &config.Server{
		Key: "s", Fingerprint: program + strings.Join(args, " "), Command: program, Args: args, Confine: true,
		Env: map[string]string{"PATH": os.Getenv("PATH")}, Pool: config.Pool{CallTimeout: time.Minute},
	}
}

func remote(url string) *config.Server {
	return &config.Server{Key: "s", Fingerprint: url, URL: url, Pool: config.Pool{CallTimeout: time.Minute}}
}

func (b *bed) context() context.Context {
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	b.Cleanup(cancel)
	return ctx
}

func (b *bed) connect(server *config.Server) Conn {
	b.Helper()
	c, err := b.Dial(b.context(), server, "uid:1")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { c.Close() })
	return c
}

func tool(name, args string) Request {
	return Request{Method: CallTool, Name: name, Args: json.RawMessage(args)}
}

func (b *bed) call(c Conn, req Request) string {
	b.Helper()
	result, err := c.Call(b.context(), req)
	if err != nil {
		b.Fatalf("%s: %v", req.Name, err)
	}
	return string(result)
}

func (b *bed) fails(c Conn, req Request, outcome Outcome, parts ...string) *Error {
	b.Helper()
	result, err := c.Call(b.context(), req)
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.Outcome != outcome {
		b.Fatalf("%s gave %.100s, %#v (%v); want outcome %d", req.Name, result, err, err, outcome)
	}
	b.contains(err.Error(), parts...)
	return failure
}

func (b *bed) contains(text string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.Errorf("%q is not in %.3000q", part, text)
		}
	}
}
