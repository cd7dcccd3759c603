package httpdoor

import (
	"bufio"
	"encoding/json"
	"net/http"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/audit"
	"mcpx.dev/mcpx/broker/govern"
	"mcpx.dev/mcpx/limits"
)

func init() {
	handle(api.PolicyCheck, func(d *Door, r *Request, in api.PolicyChoice) (api.PolicyReport, error) {
		return d.inquirer(r).Check(r.Context(), in)
	})
	handle(api.PolicyExplain, func(d *Door, r *Request, in api.ExplainRequest) (api.Explanation, error) {
		return d.inquirer(r).Explain(r.Context(), in)
	})
	handle(api.PolicyTest, func(d *Door, r *Request, in api.PolicyTestRequest) ([]api.CaseOutcome, error) {
		return d.inquirer(r).Test(r.Context(), in)
	})
	handle(api.Lock, func(d *Door, r *Request, in api.LockRequest) (api.LockReply, error) {
		return d.inquirer(r).Lock(r.Context(), in)
	})

	handleEverywhere(api.ApprovalList, func(d *Door, r *Request) []api.Approval { return d.Approvals.List(r.Caller) })
	handleStream(api.ApprovalWatch, (*Door).watchApprovals)
	handle(api.ApprovalAnswer, func(d *Door, r *Request, in api.ApprovalReply) (api.Approval, error) {
		return d.Approvals.Answer(in.ID, r.Caller, in.Answer)
	})

	handle(api.AuditVerify, func(d *Door, r *Request, in api.AuditCheck) (api.AuditReport, error) {
		if head := d.Audit.Head(); head != "" {
			in.Heads = append(in.Heads, head)
		}
		return audit.Verify(r.Context(), audit.Dir(d.Home.State), in)
	})
	records := newRoute(api.Op[api.AuditQuery, json.RawMessage](api.AuditLog), (*Door).auditLog)
	records.streams = true
	routes = append(routes, records)
}

func (d *Door) inquirer(r *Request) govern.Inquirer {
	return govern.Inquirer{Path: d.Path, Loader: d.Runner.Loader, Caller: r.Caller, Origin: r.Origin}
}

func (d *Door) watchApprovals(r *Request, _ api.None, send func(api.Approval) error) error {
	if d.speaksForAll(r) {
		return d.watchEverywhere(r, send)
	}
	for approval := range d.Approvals.Watch(r.Context(), r.Caller) {
		if err := send(approval); err != nil {
			return err
		}
	}
	return nil
}

// auditLog sends lines as they are stored, so that their hashes still hold.
func (d *Door) auditLog(r *Request, query api.AuditQuery) error {
	const maxLast = 10_000 // they are held in memory
	if query.Last > maxLast {
		return api.Failf(api.KindUsage, "the broker gives at most the last %d records by number", maxLast).WithHint("for more, use --since")
	}
	if !d.isAdmin(r) {
		if query.Principal != "" && query.Principal != r.Caller.Principal {
			return api.Failf(api.KindDenied, "only an admin may read another principal's records")
		}
		query.Principal = r.Caller.Principal
	}
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	out, begun := bufio.NewWriterSize(r.w, 64*limits.KiB), false
	err := audit.Read(r.Context(), audit.Dir(d.Home.State), query, func(line []byte) error {
		_, err := out.Write(line)
		begun = true
		return err
	})
	if err != nil && begun {
		panic(http.ErrAbortHandler) // a part must not pass for the whole
	}
	_ = out.Flush() // a client that left has nobody to tell
	return err
}
