package broker

import (
	"context"
	"os"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/catalog"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/broker/upstream"
	"mcpx.dev/mcpx/broker/upstream/openapi"
	"mcpx.dev/mcpx/broker/upstream/outbound"
	"mcpx.dev/mcpx/broker/upstream/process"
	"mcpx.dev/mcpx/broker/upstream/program"
	"mcpx.dev/mcpx/images/store"
	"mcpx.dev/mcpx/isolate/confine"
)

// upstreams starts every kind of upstream, and keeps them away from what is the broker's.
type upstreams struct {
	supervisor *process.Supervisor
	http       *outbound.Clients
	configs    *config.Loader
	mcp        *upstream.Dialer
	catalog    *catalog.Cache
	reserved   reservation
}

func newUpstreams(place home.Home, guest string, configs *config.Loader, path *call.Path) *upstreams {
	supervisor := process.NewSupervisor(guest)
	supervisor.Images = store.New(place.Images())
	supervisor.Protect(brokersPaths(place, guest))
	u := &upstreams{supervisor: supervisor, http: path.HTTP, configs: configs, catalog: path.Catalog}
	u.mcp = upstream.NewDialer(upstream.Options{
		Supervisor:  supervisor,
		HTTPClient:  path.HTTP.Server,
		Redact:      func(principal, text string) string { return configs.Redactor(principal).String(text) },
		ListChanged: u.outdate,
		CacheDir:    place.Cache,
		Version:     api.Version,
	})
	return u
}

func (u *upstreams) dial(ctx context.Context, server *config.Server, principal string) (upstream.Conn, error) {
	switch {
	case server.OpenAPI != "":
		return openapi.Dial(ctx, u.http, server, principal)
	case server.Program != "":
		return program.Dial(u.supervisor, server, u.configs.Redactor(principal).String)
	}
	return u.mcp.Dial(ctx, server, principal)
}

// start is dial, with what must come before and after it for every kind.
func (u *upstreams) start(ctx context.Context, server *config.Server, principal string) (upstream.Conn, error) {
	if userHome, err := os.UserHomeDir(); err == nil && server.Confine && confine.Available && server.Command+server.Program != "" {
		u.supervisor.Protect(u.reserved.reserve(userHome))
	}
	conn, err := u.dial(ctx, server, principal)
	if err == nil {
		u.outdate(server, principal) // the program may have been upgraded since it was listed
	}
	return conn, err
}

func (u *upstreams) outdate(server *config.Server, principal string) {
	if server.Pool.Scope == "host" {
		u.catalog.Invalidate("", server)
	}
	u.catalog.Invalidate(principal, server)
}
