package httpdoor

import (
	"io"
	"net"
	"net/http"
	"os"
	"sync"

	"mcpx.dev/mcpx/broker/api"
)

func init() {
	handle(api.Health, func(*Door, *Request, api.None) (api.HealthReply, error) {
		return api.HealthReply{OK: true, Version: api.Version}, nil
	})
	handle(api.Status, (*Door).status)
	routes = append(routes, newRoute(api.Stop, (*Door).stop))
}

func (d *Door) status(r *Request, _ api.None) (api.StatusReply, error) {
	return api.StatusReply{
		Running: true, PID: os.Getpid(), Version: api.Version, Socket: d.Home.Socket, Started: d.started,
		Warm:      d.Runner.Containers.Warm(),
		Runs:      d.Runner.Active(r.Caller.Principal),
		Instances: append([]api.Instance{}, d.Pool.Status(r.Caller.Principal)...),
	}, nil
}

// mourners are the connections of those who asked for a stop. They close when the process exits.
var mourners struct {
	sync.Mutex
	conns []net.Conn
}

func (d *Door) stop(r *Request, _ api.None) error {
	conn, _, err := http.NewResponseController(r.w).Hijack()
	if err != nil {
		return err
	}
	mourners.Lock()
	defer mourners.Unlock()
	mourners.conns = append(mourners.conns, conn)
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{}\n")
	d.Life.Stop()
	return nil
}
