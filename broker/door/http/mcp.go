package httpdoor

import (
	"net"
	"net/http"
	"net/url"

	"mcpx.dev/mcpx/broker/api"
)

func init() {
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		handleRaw(method, "/mcp", "Speak MCP", (*Door).serveMCP)
	}
}

func (d *Door) serveMCP(r *Request) error {
	// Over TCP, Network has checked the origin. A browser reaches the socket only through someone's proxy.
	if origin := r.Header.Get("Origin"); r.Origin.Token == nil && origin != "" && !isLocalPage(origin) {
		return api.Failf(api.KindDenied, "a web page of another site may not use /mcp")
	}
	if d.proxied(r) { // the sessions of one connection may be on any replica
		return d.mcp.Serve(r.w, r.Request, r.Caller.Principal, d.throughProxy(r, ""), sessionOfRoute(r))
	}
	return d.mcp.Serve(r.w, r.Request, r.Caller.Principal, d.clientFor(r), "")
}

func isLocalPage(origin string) bool {
	page, err := url.Parse(origin)
	return err == nil && (page.Hostname() == "localhost" || net.ParseIP(page.Hostname()).IsLoopback())
}
