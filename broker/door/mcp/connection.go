package mcpdoor

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
)

// metaSession is the key of a request's _meta that names its session.
const metaSession = "dev.mcpx/session"

// connection is one client, and the sessions that last as long as it does.
type connection struct {
	broker    client.Client // with the session of requests that name none
	narrowing api.Narrowing
	lasting   bool   // false for a request of stateless HTTP
	madeUp    string // the connection's session, unless the client named one
	life      context.Context
	end       context.CancelFunc

	watch, closed sync.Once
	mu            sync.Mutex
	holding       bool
	children      map[string]bool // of madeUp, once they have had a run
}

func noConnection(broker *client.Client) *connection {
	c := &connection{broker: *broker, children: map[string]bool{}}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

func newConnection(broker *client.Client, narrowing api.Narrowing, madeUp string) *connection {
	c := noConnection(broker)
	if c.lasting, c.narrowing = true, narrowing; broker.Session == "" {
		c.madeUp = cmp.Or(madeUp, "mcp-"+freshName())
		c.broker.Session = c.madeUp
	}
	return c
}

func freshName() string { return strings.ToLower(rand.Text()[:12]) }

type connectionKey struct{}

func (c *connection) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, connectionKey{}, c)
}

func connectionOf(ctx context.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }

// brokerFor gives a client in the request's session, or in a child of it. The client program chooses
// the first. A model chooses the child, and so can reach no session outside its own.
func (c *connection) brokerFor(request mcp.Request, child string) *client.Client {
	broker := c.broker
	named, _ := request.GetParams().GetMeta()[metaSession].(string)
	if extra := request.GetExtra(); extra != nil {
		named = cmp.Or(named, extra.Header.Get(api.HeaderSession))
	}
	if broker.Session = cmp.Or(named, broker.Session); child != "" {
		broker.Session, broker.Parent = cmp.Or(broker.Session, "mcp")+"/"+url.PathEscape(child), cmp.Or(broker.Session, broker.Parent)
	}
	return &broker
}

// enter notes that a session is about to have a run. The connection's own keeps its servers while
// the client is there. Children's expire when idle, since nothing says when a subagent is done.
func (c *connection) enter(r *request, broker *client.Client) {
	if !c.lasting {
		return
	}
	c.watch.Do(func() {
		r.server.connections.Store(r.Session.ID(), c)
		go func() {
			_ = r.Session.Wait()
			r.server.connections.Delete(r.Session.ID())
			c.close()
		}()
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.madeUp != "" && broker.Parent == c.madeUp && len(c.children) < maxSessions {
		c.children[broker.Session] = true
	}
	if !c.holding && broker.Session == c.broker.Session {
		c.holding = true
		go c.hold()
	}
}

// hold lasts until the connection or the broker ends. After a broker's end, the next run holds again.
func (c *connection) hold() {
	_ = client.Each(c.life, &c.broker, api.HoldSession, api.Hold{Release: c.madeUp != ""}, func(api.SessionName) error { return nil })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holding = false
}

// close ends the connection's runs and its hold, and releases the children that nobody can name any more.
func (c *connection) close() {
	c.closed.Do(func() {
		c.end()
		c.mu.Lock()
		children := maps.Clone(c.children)
		c.mu.Unlock()
		ctx, cancel := context.WithTimeout(client.WithoutStart(context.Background()), 10*time.Second)
		defer cancel()
		var releases sync.WaitGroup
		for session := range children {
			releases.Go(func() { _, _ = release(ctx, &c.broker, session) }) // else it expires when idle
		}
		releases.Wait()
	})
}

func release(ctx context.Context, broker *client.Client, session string) ([]string, error) {
	reply, err := client.Do(ctx, broker, api.ReleaseSession, api.SessionName{Session: session})
	return reply.Servers, err
}
