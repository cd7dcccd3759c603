package httpdoor

import (
	"fmt"
	"net"
	"net/http"
	"sync"

	"mcpx.dev/mcpx/broker/peer"
)

// More than one user's runs and queue need, and far fewer than the broker has descriptors for.
const maxConnections = 4096

// connections keeps one user, or one remote address, from taking every descriptor.
type connections struct {
	mu     sync.Mutex
	source map[net.Conn]string
	open   map[string]int
	owed   map[net.Conn]bool // those that are still to be answered
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.source, c.open, c.owed = map[net.Conn]string{}, map[string]int{}, map[net.Conn]bool{}
	}
	switch delete(c.owed, conn); state {
	case http.StateNew:
		source := sourceOf(conn)
		c.source[conn], c.owed[conn] = source, true
		if c.open[source]++; c.open[source] > maxConnections && source != "" {
			go conn.Close() // TLS would write its farewell here, in the way of every other connection
		}
	case http.StateActive:
		c.owed[conn] = true
	case http.StateClosed, http.StateHijacked:
		source := c.source[conn]
		if c.open[source]--; c.open[source] == 0 {
			delete(c.open, source)
		}
		delete(c.source, conn)
	}
}

// Answered reports whether every connection has had its reply.
func (d *Door) Answered() bool {
	d.connections.mu.Lock()
	defer d.connections.mu.Unlock()
	return len(d.connections.owed) == 0
}

func sourceOf(conn net.Conn) string {
	if local, ok := conn.(*net.UnixConn); ok {
		uid, _ := peer.UID(local)
		return fmt.Sprint(uid)
	}
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		return remote.IP.String()
	}
	return "" // an inner one, whose outer one is counted
}
