// Package httpdoor serves the broker's HTTP API. Each topic is one file, which registers its routes in init.
package httpdoor

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/daemon"
	mcpdoor "mcpx.dev/mcpx/broker/door/mcp"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/broker/run"
	"mcpx.dev/mcpx/credentials"
)

// Door is the API of one broker.
type Door struct {
	*call.Path
	Runner  *run.Runner
	Configs *config.Loader
	Secrets *credentials.Store
	Life    *daemon.Life
	Home    home.Home
	// DefaultOrigin stands for a request that names none.
	DefaultOrigin api.Origin

	server  *http.Server
	started time.Time
	mcp     mcpdoor.Endpoint
}

// Serve answers requests until the listener is closed.
func (d *Door) Serve(listener net.Listener) error {
	mux := http.NewServeMux()
	for _, known := range routes {
		mux.Handle(known.method+" "+known.path, d.handler(known))
	}
	mux.Handle("/", d.handler(route{serve: func(_ *Door, r *Request) error {
		return statusError{http.StatusNotFound, api.Failf(api.KindUsage, "there is no %s %.100s", r.Method, r.URL.Path).WithHint("GET /v1/openapi.json lists the operations")}
	}}))
	d.started = time.Now()
	d.server = &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    4 << 20, // an Origin holds a whole environment
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
		BaseContext:       func(net.Listener) context.Context { return d.Life.Context() },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	return d.server.Serve(listener)
}

func (d *Door) handler(known route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, received *http.Request) {
		r := &Request{Request: received, w: w}
		if err := d.identify(r); err != nil {
			r.refuse(err)
			return
		}
		leave := d.Life.Enter(r.Header.Get(api.HeaderPrograms), r.Method != http.MethodGet && !known.streams)
		if leave == nil {
			w.Header().Set(api.HeaderRetry, "true")
			w.Header().Set("Retry-After", "1")
			w.Header().Set("Connection", "close")
			r.refuse(api.Failf(api.KindUnavailable, "the broker is leaving, and did nothing").WithHint("send the request again"))
			return
		}
		defer leave()
		if err := known.serve(d, r); err != nil {
			r.refuse(err)
		}
	})
}

// snapshot gives the config and policy in force for a request.
func (d *Door) snapshot(r *Request, narrowing api.Narrowing) (*call.Snapshot, error) {
	return d.Runner.Loader.Load(r.Caller, r.Origin, narrowing, "")
}
