package httpdoor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog"
)

func init() {
	handleEverywhere(api.ListSessions, (*Door).listSessions)
	handle(api.ReleaseSession, (*Door).releaseSession)
	handleStream(api.HoldSession, (*Door).holdSession)
	handle(api.Restart, (*Door).restart)
	handle(api.Refresh, (*Door).refresh)
}

func (d *Door) listSessions(r *Request) []api.Session {
	principal, found := r.Caller.Principal, map[string]*api.Session{}
	use := func(name string, when time.Time) *api.Session {
		if found[name] == nil {
			found[name] = &api.Session{Name: name, Servers: []string{}}
		}
		if when.After(found[name].LastUsed) {
			found[name].LastUsed = when
		}
		return found[name]
	}
	for _, in := range d.Pool.Status(principal) {
		if in.Scope == "session" && in.State != "stopping" {
			session := use(in.Holder, in.LastUsed)
			session.Servers = append(session.Servers, in.Server)
		}
	}
	for _, run := range d.Runner.Active(principal) {
		use(run.Caller.Session, time.Now()).Runs++
	}
	for _, name := range d.Pool.Held(principal) {
		use(name, time.Now()).Connected = true
	}
	delete(found, "")
	sessions := []api.Session{}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		sessions = append(sessions, *found[name])
	}
	return sessions
}

func noSession() error {
	return api.Failf(api.KindUsage, "no session is named").WithHint("name one, or set MCPX_SESSION_ID; `mcpx session list` shows them")
}

func (d *Door) releaseSession(r *Request, in api.SessionName) (api.Ended, error) {
	owner := api.Caller{Principal: r.Caller.Principal, Session: cmp.Or(in.Session, r.Caller.Session)}
	if owner.Session == "" {
		return api.Ended{}, noSession()
	}
	if pinned := r.Origin.Token.Pin(owner); pinned.Session != owner.Session {
		return api.Ended{}, api.Failf(api.KindDenied, "this token is held to the session %q", pinned.Session)
	}
	if err := d.belongs(r, owner); err != nil {
		return api.Ended{}, err
	}
	ended := api.Ended{Servers: append([]string{}, d.Pool.Release(owner.Principal, owner.Session)...)}
	session, err := d.Sessions.Open(owner, "")
	if err != nil {
		return ended, err
	}
	defer session.Close()
	return ended, session.ClearState()
}

func (d *Door) holdSession(r *Request, in api.Hold, send func(api.SessionName) error) error {
	if r.Caller.Session == "" {
		return noSession()
	}
	if err := d.belongs(r, r.Caller); err != nil {
		return err
	}
	defer d.Pool.Hold(r.Caller.Principal, r.Caller.Session)()
	if err := send(api.SessionName{Session: r.Caller.Session}); err != nil {
		return err
	}
	<-r.Context().Done()
	// When it is the broker that leaves, the client is still there, and goes on with the next.
	// A token's pinned session is not this connection's alone.
	if !in.Release || r.Origin.Token.Pin(api.Caller{}).Session != "" || d.Life.Context().Err() != nil {
		return nil
	}
	_, err := d.releaseSession(r, api.SessionName{})
	return err
}

// outdate forgets the listings of the named servers, or of all, and gives a view of just those.
func (d *Door) outdate(r *Request, in api.ServerNames) (*catalog.View, error) {
	snapshot, err := d.snapshot(r, api.Narrowing{NS: in.Servers})
	if err != nil {
		return nil, err
	}
	for _, server := range snapshot.Config.Servers {
		d.Catalog.Invalidate(r.Caller.Principal, server)
	}
	return d.View(snapshot), nil
}

func (d *Door) restart(r *Request, in api.ServerNames) (api.Ended, error) {
	ended := api.Ended{Servers: []string{}}
	view, err := d.outdate(r, in)
	if len(in.Servers) == 0 { // which needs no config, and so works when that is broken
		ended.Servers = append(ended.Servers, d.Pool.Restart(nil)...)
		return ended, nil
	}
	if err != nil {
		return ended, err
	}
	for _, server := range view.Config.Servers {
		ended.Servers = append(ended.Servers, d.Pool.Restart(server)...)
	}
	return ended, nil
}

func (d *Door) refresh(r *Request, in api.ServerNames) ([]api.Namespace, error) {
	view, err := d.outdate(r, in)
	if err != nil {
		return nil, err
	}
	return view.Namespaces(r.Context()), nil
}
