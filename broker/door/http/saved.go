package httpdoor

import "mcpx.dev/mcpx/broker/api"

func init() {
	handle(api.RecallRun, func(d *Door, r *Request, in api.RecallRequest) (api.RecalledScript, error) {
		if d.speaksForAll(r) {
			return d.recallAnywhere(r, in)
		}
		return d.Runner.Recall(r.Caller, in)
	})
}
