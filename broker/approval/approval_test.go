package approval

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/policy"
)

var (
	caller   = api.Caller{Principal: "uid:1", User: "caller", Groups: []string{"oncall"}}
	oncall   = api.Caller{Principal: "uid:2", User: "responder", Groups: []string{"oncall"}}
	security = api.Caller{Principal: "uid:3", User: "auditor"}

	askCaller   = policy.Rule{Name: "careful", File: "user.yaml", Line: 2}
	askOncall   = policy.Rule{Name: "deletes", File: "admin.yaml", Line: 3, Approvers: policy.People{"group:oncall"}}
	askSecurity = policy.Rule{Name: "data", File: "admin.yaml", Line: 4, Approvers: policy.People{"user:auditor"}}

	yes = api.Answer{Approve: true}
)

type asked struct {
	done bool
	by   []string
	err  error
}

func ask(ctx context.Context, run *Run, tool string, rules ...policy.Rule) *asked {
	a := &asked{}
	go func() {
		a.by, a.err = run.Ask(ctx, "db", tool, []byte(`{"id":1}`), rules)
		a.done = true
	}()
	synctest.Wait()
	return a
}

func answer(desk *Desk, who api.Caller, answer api.Answer) error {
	_, err := desk.Answer(desk.List(caller)[0].ID, who, answer)
	synctest.Wait()
	return err
}

func (a *asked) wantDenied(t *testing.T, reason string) {
	t.Helper()
	if failure, ok := errors.AsType[*api.Failure](a.err); !ok || failure.Kind != api.KindDenied || !strings.Contains(failure.Message, reason) {
		t.Errorf("got %+v, want a denial with %q", a, reason)
	}
}

func (a *asked) wantApproved(t *testing.T, by ...string) {
	t.Helper()
	if !a.done || a.err != nil || !slices.Equal(a.by, by) {
		t.Errorf("got %+v, want approval by %v", a, by)
	}
}

func TestEachSetOfApproversMustAgreeAndTheCallerNeverCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var desk Desk
		var told []api.Approval
		run := desk.NewRun(Options{
			Caller: caller,
			Prompt: func(context.Context, api.Approval) (api.Answer, error) { return yes, nil },
			Parked: func(a api.Approval) { told = append(told, a) },
		})
		call := ask(t.Context(), run, "drop", askCaller, askOncall, askSecurity)
		stranger := api.Caller{Principal: "uid:4", User: "stranger"}
		for _, who := range []api.Caller{caller, stranger} {
			if answer(&desk, who, yes) == nil {
				t.Errorf("%s answered", who.Principal)
			}
		}
		if len(desk.List(stranger)) != 0 || string(desk.List(oncall)[0].Args) != `{"id":1}` || len(told) != 1 {
			t.Error("the wrong people see the call")
		}
		if err := answer(&desk, oncall, yes); err != nil || call.done {
			t.Fatalf("after one of two: %v, %+v", err, call)
		}
		if err := answer(&desk, security, yes); err != nil {
			t.Fatal(err)
		}
		call.wantApproved(t, "caller", "responder", "auditor")
	})
}

func TestDenials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var desk Desk
		run := desk.NewRun(Options{Caller: caller})
		ask(t.Context(), run, "drop", askOncall, askCaller).wantDenied(t, "nobody to ask; it needs approval under rule careful (user.yaml:2)")

		refused := ask(t.Context(), run, "drop", askOncall, askSecurity)
		if err := answer(&desk, oncall, api.Answer{Reason: "not today"}); err != nil {
			t.Fatal(err)
		}
		refused.wantDenied(t, "responder refused it: not today")

		expired := ask(t.Context(), run, "drop", askOncall)
		time.Sleep(Expiry - time.Second)
		if len(desk.List(oncall)) != 1 {
			t.Error("it expired early")
		}
		time.Sleep(time.Second)
		synctest.Wait()
		expired.wantDenied(t, "nobody answered")

		broken := desk.NewRun(Options{Caller: caller, Prompt: func(context.Context, api.Approval) (api.Answer, error) {
			return yes, errors.New("hung up")
		}})
		ask(t.Context(), broken, "drop", askCaller).wantDenied(t, "hung up")
		if left := desk.List(caller); len(left) != 0 {
			t.Errorf("still parked: %+v", left)
		}
	})
}

func TestApprovingForTheRunCoversOnlyThatRunToolAndRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var desk Desk
		ctx, cancel := context.WithCancel(t.Context())
		run := desk.NewRun(Options{Caller: caller})
		first, second := ask(ctx, run, "drop", askOncall), ask(ctx, run, "drop", askOncall)
		others := []*asked{ask(ctx, run, "truncate", askOncall), ask(ctx, desk.NewRun(Options{Caller: caller}), "drop", askOncall)}
		if err := answer(&desk, oncall, api.Answer{Approve: true, ForRun: true}); err != nil {
			t.Fatal(err)
		}
		for _, call := range []*asked{first, second, ask(ctx, run, "drop", askOncall)} {
			call.wantApproved(t, "responder")
		}
		others = append(others, ask(ctx, run, "drop", askOncall, askSecurity))
		cancel()
		synctest.Wait()
		for i, call := range others {
			if !errors.Is(call.err, context.Canceled) {
				t.Errorf("other call %d: %+v", i, call)
			}
		}
	})
}

func TestTheCallerGetsOneQuestionAtATimeAndMayAnswerElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var desk Desk
		var shown []string
		run := desk.NewRun(Options{Caller: caller, Prompt: func(ctx context.Context, a api.Approval) (api.Answer, error) {
			shown = append(shown, a.Tool)
			<-ctx.Done()
			return api.Answer{}, ctx.Err()
		}})
		calls := []*asked{ask(t.Context(), run, "a", askCaller), ask(t.Context(), run, "b", askCaller)}
		for i, call := range calls {
			if len(shown) != i+1 || answer(&desk, oncall, yes) == nil || answer(&desk, caller, yes) != nil {
				t.Fatalf("at call %d, shown %v", i, shown)
			}
			call.wantApproved(t, "caller")
		}
	})
}

func TestWatchGivesEachCallOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var desk Desk
		run := desk.NewRun(Options{Caller: caller})
		ask(t.Context(), run, "before", askOncall)
		var seen []string
		go func() {
			for a := range desk.Watch(t.Context(), oncall) {
				seen = append(seen, a.Tool)
			}
		}()
		ask(t.Context(), run, "hidden", askSecurity)
		ask(t.Context(), run, "after", askOncall)
		if !slices.Equal(seen, []string{"before", "after"}) {
			t.Errorf("got %v", seen)
		}
	})
}
