package httpdoor

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
)

// speaksForAll reports whether a request asks about every replica, rather than this one.
func (d *Door) speaksForAll(r *Request) bool {
	return d.proxied(r) && r.Header.Get(api.HeaderReplicas) != "" && r.Header.Get(api.HeaderReplica) == ""
}

// askAll gives the replies of the replicas that have one, or if none has, why not.
// A replica that is down has lost what was in its memory, and so has nothing to add.
func askAll[In, Out any](d *Door, r *Request, op api.Op[In, Out], in In) ([]Out, error) {
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	names := strings.Fields(r.Header.Get(api.HeaderReplicas))
	outs, errs := make([]Out, len(names)), make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { outs[i], errs[i] = client.Do(ctx, d.throughProxy(r, name), op, in) })
	}
	asking.Wait()
	var replies []Out
	for i, out := range outs {
		if errs[i] == nil {
			replies = append(replies, out)
		}
	}
	if len(replies) == 0 {
		return nil, errs[max(0, slices.Index(names, d.Replica.Name))]
	}
	return replies, nil
}

// handleEverywhere registers a listing of what each replica holds in its memory.
func handleEverywhere[Item any](op api.Op[api.None, []Item], here func(*Door, *Request) []Item) {
	handle(op, func(d *Door, r *Request, in api.None) ([]Item, error) {
		if !d.speaksForAll(r) {
			return here(d, r), nil
		}
		lists, err := askAll(d, r, op, in)
		return append([]Item{}, slices.Concat(lists...)...), err
	})
}

func (d *Door) watchEverywhere(r *Request, send func(api.Approval) error) error {
	for seen := map[string]bool{}; ; {
		lists, err := askAll(d, r, api.ApprovalList, api.None{})
		if err != nil && r.Context().Err() == nil {
			return err
		}
		listed := map[string]bool{}
		for _, approval := range slices.Concat(lists...) {
			if listed[approval.ID] = true; seen[approval.ID] {
				continue
			}
			if err := send(approval); err != nil {
				return err
			}
		}
		select {
		case <-time.After(time.Second):
			seen = listed
		case <-r.Context().Done():
			return nil
		}
	}
}

func (d *Door) recallAnywhere(r *Request, in api.RecallRequest) (api.RecalledScript, error) {
	if in.Run == "last" {
		return api.RecalledScript{}, api.Failf(api.KindUsage, "each replica has a last run of its own").WithHint("name the run by its ID")
	}
	found, err := askAll(d, r, api.RecallRun, in)
	if err != nil {
		return api.RecalledScript{}, err
	}
	return found[0], nil
}
