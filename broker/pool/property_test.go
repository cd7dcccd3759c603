package pool

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream"
)

type step struct {
	Action, Tool, Principal, Session string
	Servers                          []int
	After, Patience                  time.Duration
}

func TestRandomUseKeepsInstancesApartBoundedAndAccountedFor(t *testing.T) {
	durations := rapid.SampledFrom([]time.Duration{0, 0, stopTime, startTime, 5 * time.Second, startTimeout, idleTimeout})
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			Action:    rapid.SampledFrom([]string{"run", "run", "run", "run", "list", "release", "restart", "hold"}).Draw(t, "action"),
			Tool:      rapid.SampledFrom([]string{"", "", "slow", "crash", "hang"}).Draw(t, "tool"),
			Principal: rapid.SampledFrom([]string{"p", "p", "q"}).Draw(t, "principal"),
			Session:   rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, "session"),
			Servers:   rapid.SliceOfN(rapid.IntRange(0, 3), 1, 3).Draw(t, "servers"),
			After:     durations.Draw(t, "after"),
			Patience:  durations.Draw(t, "patience"),
		}
	}), 10, 60)
	rapid.Check(t, func(rt *rapid.T) {
		servers := []*config.Server{server("s", "session", 2), server("s", "session", 2), server("c", "call", 1), server("g", "global", 1)}
		servers[1].Fingerprint = "edited"
		servers[0].Pool.Min = rapid.IntRange(0, 2).Draw(rt, "min")
		servers[0].Pool.MaxTotal, servers[1].Pool.MaxTotal = 3, 3
		quota, plan := rapid.IntRange(0, 4).Draw(rt, "quota"), steps.Draw(rt, "steps")
		var faults []string
		inBed(t, func(b *bed) {
			b.quota = quota
			var all sync.WaitGroup
			for i, s := range plan {
				time.Sleep(s.After)
				all.Go(func() { b.play(s, fmt.Sprint("run ", i), servers) })
			}
			all.Wait()
			time.Sleep(3 * idleTimeout)
			if left := b.running(); left > 2*servers[0].Pool.Min || !b.Idle() || len(b.Status("")) != left || len(b.waiters)+len(b.held) > 0 {
				faults = append(faults, fmt.Sprintf("%d are left: %+v", left, b.Status("")))
			}
			if b.Close(); b.running() > 0 {
				faults = append(faults, "some outlived the pool")
			}
			faults = append(faults, b.faults...)
		})
		if faults != nil {
			rt.Fatal(faults)
		}
	})
}

func (b *bed) play(s step, id string, servers []*config.Server) {
	switch s.Action {
	case "release":
		b.Release(s.Principal, s.Session)
		return
	case "restart":
		b.Restart(servers[s.Servers[0]])
		return
	case "hold":
		defer b.Hold(s.Principal, s.Session)()
		time.Sleep(s.Patience)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.Patience)
	defer cancel()
	run := b.join(s.Principal, s.Session)
	var calls sync.WaitGroup
	for _, at := range s.Servers {
		server, owner := servers[at], s.Principal+"/"+servers[at].Fingerprint
		if scope := server.Pool.Scope; scope == "session" && s.Session != "" {
			owner += "/" + s.Session
		} else if scope != "global" {
			owner += "/" + id
		}
		calls.Go(func() {
			if s.Action == "list" {
				_, _ = run.List(ctx, server)
			}
			_, _ = call(ctx, run, server, upstream.Request{Name: s.Tool, Caller: upstream.Listener{ID: owner}}, func(string) {})
		})
	}
	// A run may end with calls still in flight.
	time.AfterFunc(s.Patience/2, run.Leave)
	calls.Wait()
	run.Leave()
}
