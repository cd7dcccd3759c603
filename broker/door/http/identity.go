package httpdoor

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/peer"
	"mcpx.dev/mcpx/credentials/token"
	"mcpx.dev/mcpx/policy"
)

type connKey struct{}

// who is what the broker has established about a request's sender.
type who struct {
	Caller api.Caller
	Origin api.Origin
	scope  string
	uid    int // of a caller on the socket
	// owner is a personal broker's own user, whose paths and programs it may use.
	owner bool
}

// identify says who a request is from. release must be called when the request ends.
func (d *Door) identify(r *Request) (release func(), err error) {
	release = func() {}
	switch conn := r.Context().Value(connKey{}).(type) {
	case *innerConn:
		// A token and a user's groups are checked afresh, since an MCP session or a parked run can outlast them.
		if r.who = conn.who; r.Origin.Token != nil {
			release, err = d.identifyToken(r)
			r.Origin.PID = conn.Origin.PID
		} else {
			r.Caller, err = d.users.Caller(r.uid)
		}
	case *net.UnixConn:
		err = d.identifyPeer(r, conn)
	default:
		if err = d.Network.admits(r.Request); err == nil {
			release, err = d.identifyToken(r)
		}
	}
	r.Caller.Session, r.Caller.Parent = r.Header.Get(api.HeaderSession), r.Header.Get(api.HeaderParent)
	r.Caller = r.Origin.Token.Pin(r.Caller)
	return release, err
}

func (d *Door) identifyPeer(r *Request, conn *net.UnixConn) error {
	uid, err := peer.UID(conn)
	if err != nil || !d.System && uid != os.Geteuid() {
		return api.Failf(api.KindDenied, "this broker belongs to another user").WithHint("set MCPX_STATE_DIR to a directory of your own")
	}
	if r.Caller, err = d.users.Caller(uid); err != nil {
		return api.Failf(api.KindUnavailable, "cannot look up user %d: %v", uid, err)
	}
	r.uid, r.owner, r.scope, r.Origin = uid, !d.System, api.ScopeRun, d.DefaultOrigin
	if uid == 0 || uid == os.Geteuid() {
		r.scope = api.ScopeAdmin
	}
	return d.readOrigin(r)
}

// readOrigin takes all of the owner's origin. Anyone else's would point into the broker's own files.
func (d *Door) readOrigin(r *Request) error {
	header := r.Header.Get(api.HeaderOrigin)
	if header == "" {
		return nil
	}
	origin, err := api.DecodeOrigin(header)
	switch {
	case err != nil:
		return api.AsFailure(err, api.KindUsage)
	case r.owner:
		r.Origin = origin
	case origin.Config != "":
		return api.Failf(api.KindUsage, "this broker is shared, so it uses only its own config").
			WithHint("drop --config and MCPX_CONFIG, or set MCPX_STATE_DIR to use a broker of your own")
	default:
		r.Origin.PID = origin.PID
	}
	return nil
}

func (d *Door) identifyToken(r *Request) (release func(), err error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	found, valid, err := d.Tokens.Check(strings.TrimSpace(secret))
	if !strings.EqualFold(scheme, "Bearer") {
		err = errors.New("a request over TCP needs a token")
	} else if err != nil && !errors.Is(err, token.ErrUnknown) && !errors.Is(err, token.ErrExpired) {
		return nil, api.Failf(api.KindUnavailable, "the broker cannot read its tokens")
	}
	if err != nil {
		r.w.Header().Set("WWW-Authenticate", `Bearer realm="mcpx"`)
		return nil, statusError{http.StatusUnauthorized, api.AsFailure(err, api.KindDenied).WithHint("an admin makes one with mcpx token create; set MCPX_TOKEN to it")}
	}
	// The prefix keeps a token from passing for a user of the same name.
	r.Caller = api.Caller{Principal: "token:" + found.Name, User: "token:" + found.Name, Groups: found.Groups}
	r.scope, r.Origin = found.Scope, d.DefaultOrigin
	r.Origin.Token = &api.TokenLimits{Session: found.Session, Policies: allowOnly(found.Name, found.Allow)}

	ctx, expire := context.WithDeadlineCause(r.Context(), found.Expires, api.AsFailure(token.ErrExpired, api.KindDenied))
	ctx, revoke := context.WithCancelCause(ctx)
	stop := context.AfterFunc(valid, func() { revoke(api.Failf(api.KindDenied, "the token was revoked")) })
	r.Request = r.WithContext(ctx)
	return func() { stop(); expire() }, d.readOrigin(r)
}

// allowOnly is a token's layer of policy.
func allowOnly(name string, globs []string) []api.PolicyFile {
	if len(globs) == 0 {
		return nil
	}
	layer, _ := json.Marshal(object{"version": 1, "default": "deny", "rules": []object{{"name": "allow", "tools": globs, "effect": "allow"}}})
	return []api.PolicyFile{{Name: "token " + name, Data: layer}}
}

// isAdmin is true of root, the broker's own user, an admin's token, and the users that policy names.
func (d *Door) isAdmin(r *Request) bool {
	if r.scope == api.ScopeAdmin || r.Origin.Token != nil {
		return r.scope == api.ScopeAdmin
	}
	p, err := d.Runner.Loader.Policies.Load(policy.Request{})
	return err == nil && p.Admins.Include(policy.Caller(r.Caller))
}

// sees gives the principal whose things a request may see: its own, or "" for everyone's.
func (d *Door) sees(r *Request) string {
	if d.isAdmin(r) {
		return ""
	}
	return r.Caller.Principal
}

// readable is all that the scope read allows. Tokens of one name are one principal, so the rest could be another token's data.
var readable = []string{
	api.Status.Path, api.ListNamespaces.Path, api.ListTools.Path, api.ListResources.Path, api.ListPrompts.Path,
	api.Search.Path, api.Types.Path, api.Catalog.Path, api.TypedClient.Path, openAPIPath,
}

func (d *Door) authorize(r *Request, known route) error {
	switch {
	case r.scope == api.ScopeMetrics && known.path == metricsPath:
	case r.scope == api.ScopeMetrics, r.scope == api.ScopeRead && !slices.Contains(readable, known.path):
		return api.Failf(api.KindDenied, "a token with the scope %s may not %s %s", r.scope, r.Method, known.path)
	case known.admin && !d.isAdmin(r):
		return api.Failf(api.KindDenied, "only an admin may do that").WithHint("admins are root, and those under admins: in the admin's policy")
	}
	return nil
}
