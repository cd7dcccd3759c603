package httpdoor

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"sync"
	"syscall"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
	"mcpx.dev/mcpx/broker/peer"
)

type connKey struct{}

// identify says who a request is from. A personal broker serves its own user alone.
func (d *Door) identify(r *Request) error {
	switch conn := r.Context().Value(connKey{}).(type) {
	case innerConn:
		r.Caller, r.Origin = conn.caller, conn.origin
	case *net.UnixConn:
		if uid, err := peer.UID(conn); err != nil || uid != os.Geteuid() {
			return api.Failf(api.KindDenied, "this broker belongs to another user").WithHint("set MCPX_STATE_DIR to a directory of your own")
		}
		r.Caller, r.Origin = self(), d.DefaultOrigin
		if header := r.Header.Get(api.HeaderOrigin); header != "" {
			var err error
			if r.Origin, err = api.DecodeOrigin(header); err != nil {
				return api.AsFailure(err, api.KindUsage)
			}
		}
	default:
		return api.Failf(api.KindDenied, "cannot tell who is calling")
	}
	r.Caller.Session, r.Caller.Parent = r.Header.Get(api.HeaderSession), r.Header.Get(api.HeaderParent)
	return nil
}

var self = sync.OnceValue(func() api.Caller { return callerOf(os.Geteuid()) })

// callerOf names a user id. One that the user database lacks goes by its number.
func callerOf(uid int) api.Caller {
	id := strconv.Itoa(uid)
	caller := api.Caller{Principal: "uid:" + id, User: id}
	account, err := user.LookupId(id)
	if err != nil {
		return caller
	}
	caller.User = account.Username
	groupIDs, _ := account.GroupIds()
	for _, groupID := range groupIDs {
		if group, err := user.LookupGroupId(groupID); err == nil {
			caller.Groups = append(caller.Groups, group.Name)
		}
	}
	return caller
}

// innerConn is a connection from inside the broker, on behalf of a caller who has been identified.
type innerConn struct {
	net.Conn
	caller api.Caller
	origin api.Origin
}

// clientFor gives a client that acts as r's caller, so that a door built on the client can run in the broker.
func (d *Door) clientFor(r *Request) *client.Client {
	caller, origin := r.Caller, r.Origin
	dial := func(context.Context) (net.Conn, http.Header, error) {
		near, far, err := socketPair()
		if err != nil {
			return nil, nil, err
		}
		go func() { _ = d.server.Serve(&oneConn{conn: innerConn{far, caller, origin}}) }()
		return near, nil, nil
	}
	return &client.Client{Dial: dial, Session: caller.Session, Parent: caller.Parent}
}

func socketPair() (a, b net.Conn, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	fileA, fileB := os.NewFile(uintptr(fds[0]), "inner"), os.NewFile(uintptr(fds[1]), "inner")
	defer fileA.Close()
	defer fileB.Close()
	if a, err = net.FileConn(fileA); err == nil {
		if b, err = net.FileConn(fileB); err != nil {
			a.Close()
		}
	}
	return a, b, err
}

// oneConn is a listener that accepts one connection.
type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (net.Conn, error) {
	conn := l.conn
	if l.conn = nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.UnixAddr{Name: "inner", Net: "unix"} }
