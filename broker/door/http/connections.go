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
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	if state == http.StateActive || state == http.StateIdle {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.source, c.open = map[net.Conn]string{}, map[string]int{}
	}
	if state != http.StateNew {
		source := c.source[conn]
		if c.open[source]--; c.open[source] == 0 {
			delete(c.open, source)
		}
		delete(c.source, conn)
		return
	}
	source := sourceOf(conn)
	c.source[conn] = source
	if c.open[source]++; c.open[source] > maxConnections && source != "" {
		conn.Close()
	}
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
