package httpdoor

import (
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
)

// Replica is one of several brokers behind a proxy, such as docs/deploy/kubernetes/haproxy.cfg. It is zero on a single broker.
type Replica struct {
	Name  string
	Proxy string // host:port
}

// proxied reports whether a request has come to a replica over TCP.
func (d *Door) proxied(r *Request) bool { return d.Replica.Name != "" && r.Origin.Token != nil }

// relaysRun reports whether a request may wait for a run on another replica, which a drain must not cut short.
func (d *Door) relaysRun(r *Request) bool {
	return d.proxied(r) && r.Method == http.MethodPost && r.URL.Path == "/mcp"
}

func misdirected(failure *api.Failure) error {
	return statusError{http.StatusMisdirectedRequest, failure}
}

// isAddressed refuses a request for another replica.
func (d *Door) isAddressed(r *Request) error {
	if name := r.Header.Get(api.HeaderReplica); d.proxied(r) && name != "" && name != d.Replica.Name {
		return misdirected(api.Failf(api.KindUnavailable, "the proxy knows no replica %.60q", name))
	}
	return nil
}

// belongs refuses a session unless the proxy chose this replica by that session's key.
func (d *Door) belongs(r *Request, caller api.Caller) error {
	if !d.proxied(r) || caller.Session == "" && caller.Parent == "" {
		return nil
	}
	if r.Header.Get(api.HeaderReplicas) == "" || r.Header.Get(api.HeaderReplica) != "" {
		return misdirected(api.Failf(api.KindUsage, "only the proxy chooses a session's replica").WithHint("send the request through it, with no %s", api.HeaderReplica))
	}
	session, err := d.Sessions.Open(caller, "")
	if err != nil {
		return err
	}
	defer session.Close()
	key := base64.StdEncoding.EncodeToString([]byte(session.Top()))
	if r.Header.Get(api.HeaderRoute) == key {
		return nil
	}
	r.w.Header().Set(api.HeaderRoute, key)
	return misdirected(api.Failf(api.KindUsage, "the proxy could not tell which replica has this session, so nothing was done").
		WithHint("send the request again with the header %s: %s", api.HeaderRoute, key))
}

// sessionOfRoute gives the session whose key brought a request here.
func sessionOfRoute(r *Request) string {
	name, _ := base64.StdEncoding.DecodeString(r.Header.Get(api.HeaderRoute))
	return string(name)
}

// throughProxy gives a client that acts as r's caller, at the named replica or wherever the proxy chooses.
func (d *Door) throughProxy(r *Request, replica string) *client.Client {
	header := http.Header{"Authorization": {r.Header.Get("Authorization")}, api.HeaderReplica: {replica}}
	dial := func(ctx context.Context) (net.Conn, http.Header, error) {
		conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", d.Replica.Proxy)
		if err != nil {
			return nil, nil, api.Failf(api.KindUnavailable, "the broker cannot reach its proxy: %v", err)
		}
		return conn, header.Clone(), nil
	}
	return &client.Client{Dial: dial, Session: r.Caller.Session, Parent: r.Caller.Parent}
}
