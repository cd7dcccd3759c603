package broker

import (
	"context"
	"path/filepath"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/broker/upstream"
	"mcpx.dev/mcpx/broker/upstream/process"
	"mcpx.dev/mcpx/images/store"
	"mcpx.dev/mcpx/isolate/confine"
	"mcpx.dev/mcpx/policy"
)

// upstreams starts every kind of upstream, and keeps them away from what is the broker's.
type upstreams struct {
	supervisor *process.Supervisor
	mcp        *upstream.Dialer
}

func newUpstreams(place home.Home, guest string, configs *config.Loader, path *call.Path) *upstreams {
	supervisor := process.NewSupervisor(guest)
	supervisor.Images = store.New(place.Images())
	programs := filepath.Dir(guest)
	supervisor.Protect(confine.Paths{
		Hidden:   []string{place.State + "/", place.Run + "/", place.Socket},
		ReadOnly: []string{place.Cache + "/", policy.AdminDir, guest, filepath.Join(programs, "mcpxd"), filepath.Join(programs, "mcpx")},
	})
	return &upstreams{supervisor: supervisor, mcp: upstream.NewDialer(upstream.Options{
		Supervisor:  supervisor,
		HTTPClient:  path.HTTP.Server,
		Redact:      func(principal, text string) string { return configs.Redactor(principal).String(text) },
		ListChanged: func(server *config.Server, principal string) { path.Catalog.Invalidate(principal, server) },
		CacheDir:    place.Cache,
		Version:     api.Version,
	})}
}

func (u *upstreams) dial(ctx context.Context, server *config.Server, principal string) (upstream.Conn, error) {
	return u.mcp.Dial(ctx, server, principal)
}

// protect puts the files that a request's config and policy came from out of servers' reach.
func (u *upstreams) protect(s *call.Snapshot) error {
	u.supervisor.Protect(confine.Paths{Hidden: s.Config.Hidden, ReadOnly: s.Config.ReadOnly})
	return nil
}
