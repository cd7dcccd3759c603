package httpdoor

import "net/http"

func init() {
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		handleRaw(method, "/mcp", "Speak MCP", func(d *Door, r *Request) error {
			return d.mcp.Serve(r.w, r.Request, r.Caller.Principal, d.clientFor(r))
		})
	}
}
