package httpdoor

import (
	"io"
	"net"
	"net/http"
	"os"
	"sync"

	"mcpx.dev/mcpx/broker/api"
)

const metricsPath = "/metrics"

func init() {
	handle(api.Health, func(d *Door, _ *Request, _ api.None) (api.HealthReply, error) {
		if d.Life.Draining() {
			return api.HealthReply{}, api.Failf(api.KindUnavailable, "the broker is finishing its runs")
		}
		return api.HealthReply{OK: true, Version: api.Version}, nil
	})
	handle(api.Status, func(d *Door, r *Request, _ api.None) (api.StatusReply, error) {
		status := d.status(d.sees(r))
		status.Approvals = d.Approvals.List(r.Caller)
		return status, nil
	})
	routes = append(routes,
		newRoute(api.Stop, func(d *Door, r *Request, _ api.None) error { return r.replyAtExit(d.Life.Stop) }),
		newRoute(api.Drain, func(d *Door, r *Request, _ api.None) error { return r.replyAtExit(func() { d.Life.Drain(true) }) }),
		route{method: http.MethodGet, path: metricsPath, admin: true, serve: func(d *Door, r *Request) error {
			d.Metrics.Handler(d.status(""), d.Approvals.Waiting()).ServeHTTP(r.w, r.Request)
			return nil
		}})
}

// status describes the broker, with the runs and instances of a principal, or with "" of everyone.
func (d *Door) status(principal string) api.StatusReply {
	return api.StatusReply{
		Running: true, System: d.System, PID: os.Getpid(), Version: api.Version, Socket: d.Home.Socket, Started: d.started,
		Warm:      d.Runner.Containers.Warm(),
		Queued:    d.Ledger.Queued(principal),
		Runs:      d.Runner.Active(principal),
		Instances: append([]api.Instance{}, d.Pool.Status(principal)...),
	}
}

// mourners are the connections of those who asked for a stop. They close when the program ends.
var mourners struct {
	sync.Mutex
	conns []net.Conn
}

func (r *Request) replyAtExit(leave func()) error {
	conn, _, err := http.NewResponseController(r.w).Hijack()
	if err != nil {
		return err
	}
	mourners.Lock()
	defer mourners.Unlock()
	mourners.conns = append(mourners.conns, conn)
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{}\n")
	leave()
	return nil
}
