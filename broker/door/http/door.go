// Package httpdoor serves the broker's HTTP API. Each topic is one file, which registers its routes in init.
package httpdoor

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/daemon"
	"mcpx.dev/mcpx/broker/doctor"
	mcpdoor "mcpx.dev/mcpx/broker/door/mcp"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/broker/identity"
	"mcpx.dev/mcpx/broker/metrics"
	"mcpx.dev/mcpx/broker/run"
	"mcpx.dev/mcpx/credentials"
	"mcpx.dev/mcpx/credentials/token"
	"mcpx.dev/mcpx/limits"
)

// Door is the API of one broker.
type Door struct {
	*call.Path
	Runner  *run.Runner
	Doctor  *doctor.Doctor
	Configs *config.Loader
	Secrets *credentials.Store
	Tokens  *token.Store
	Metrics *metrics.Metrics
	Life    *daemon.Life
	Network *Network
	Replica Replica
	System  bool
	Home    home.Home
	// DefaultOrigin stands for a request that names none.
	DefaultOrigin api.Origin

	users       identity.Directory
	connections connections
	server      *http.Server
	started     time.Time
	mcp         mcpdoor.Endpoint
	logins      sync.Map // loginKey ► chan url.Values
}

// Serve answers on the listeners, in the background, until they are closed.
func (d *Door) Serve(listeners []net.Listener) (err error) {
	secured := make([]net.Listener, len(listeners))
	for i, listener := range listeners {
		if secured[i], err = d.Network.secure(listener); err != nil {
			return err
		}
	}
	mux := http.NewServeMux()
	for _, known := range routes {
		mux.Handle(known.method+" "+known.path, d.handler(known))
	}
	mux.Handle("/", d.handler(route{serve: func(_ *Door, r *Request) error {
		return statusError{http.StatusNotFound, api.Failf(api.KindUsage, "there is no %s %.100s", r.Method, r.URL.Path).WithHint("GET /v1/openapi.json lists the operations")}
	}}))
	d.started = time.Now()
	d.server = &http.Server{
		ConnState:         d.connections.track,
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
	if d.System {
		d.server.MaxHeaderBytes = 64 * limits.KiB
	}
	for _, listener := range secured {
		go func() {
			_ = d.server.Serve(listener) // ends when the listener is closed
			d.Life.Stop()
		}()
	}
	return nil
}

func (d *Door) handler(known route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, received *http.Request) {
		r := &Request{Request: received, w: w}
		if err := d.answer(r, known); err != nil {
			d.Metrics.Refusal(r.refuse(err))
		}
	})
}

func (d *Door) answer(r *Request, known route) error {
	if known.path == api.Health.Path { // for load balancers, which have no token
		return known.serve(d, r)
	}
	release, err := d.identify(r)
	if release != nil {
		defer release()
	}
	if err != nil {
		return err
	}
	if err := d.authorize(r, known); err != nil {
		return err
	}
	if err := d.isAddressed(r); err != nil {
		return err
	}
	var clientDir string
	if r.owner {
		clientDir = r.Header.Get(api.HeaderPrograms)
	}
	leave := d.Life.Enter(r.Context(), clientDir, known.isRun || d.relaysRun(r))
	if leave == nil {
		r.w.Header().Set(api.HeaderRetry, "true")
		r.w.Header().Set("Retry-After", "1")
		r.w.Header().Set("Connection", "close")
		return api.Failf(api.KindUnavailable, "the broker is leaving, and did nothing").WithHint("send the request again")
	}
	defer leave()
	give, err := d.buffer(r)
	if err != nil {
		return err
	}
	defer give()
	return known.serve(d, r)
}

// snapshot gives the config and policy in force for a request.
func (d *Door) snapshot(r *Request, narrowing api.Narrowing) (*call.Snapshot, error) {
	return d.Runner.Loader.Load(r.Caller, r.Origin, narrowing, "")
}
