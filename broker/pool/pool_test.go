package pool

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
)

func TestScopesSayWhoShares(t *testing.T) {
	root := t.TempDir()
	for path, text := range map[string]string{
		"main/.git/worktrees/w/commondir": "../..\n", "main/sub/file": "", "other/.git/HEAD": "",
		"linked/.git": "gitdir: ../main/.git/worktrees/w\r\n",
	} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700)
		_ = os.WriteFile(filepath.Join(root, path), []byte(text), 0o600)
	}
	callers := []struct {
		principal, session, parent, dir string
		pid                             int
	}{
		{"p", "a", "", root + "/main", 10},
		{"p", "a", "", root + "/main/sub", 11},
		{"p", "b", "a", root + "/linked", 10},
		{"p", "c", "", root + "/other", 0},
		{"p", "", "", "", 0},
		{"p", "", "", "", 0},
		{"q", "a", "", root + "/main", 10},
	}
	for scope, want := range map[string]string{
		"": "1111112", "global": "1111112", "host": "1111111", "session": "1123456", "parent-session": "1112345",
		"repo": "1112345", "worktree": "1123456", "cwd": "1234567", "pid": "1213456", "call": "1234567",
	} {
		inBed(t, func(b *bed) {
			s, got := server("s", scope, 10), ""
			for _, c := range callers {
				run := b.Join(api.Caller{Principal: c.principal, Session: c.session, Parent: c.parent}, api.Origin{Dir: c.dir, PID: c.pid}, "")
				got += b.try(run, s, "")
				run.Leave()
			}
			b.equal(scope+got, scope+want)
		})
	}
}

func TestWhatMustNotBeSharedIsNot(t *testing.T) {
	inBed(t, func(b *bed) {
		chrome, login := server("chrome", "", 4), server("login", "host", 4)
		chrome.Command, chrome.Args, login.URL = "npx", []string{"chrome-devtools-mcp@latest"}, "https://example.com"
		b.equal(b.once("a", chrome)+b.once("b", chrome)+b.once("a", chrome), "121")
		b.equal(b.try(b.join("p", ""), login, "")+b.try(b.join("q", ""), login, ""), "34")
	})
}

func TestAtMaxACallerWaitsAndNobodyIsEvicted(t *testing.T) {
	inBed(t, func(b *bed) {
		s := server("s", "session", 2)
		b.equal(b.once("it's a", s)+b.once("b", s), "12")
		began := time.Now()
		b.contains(b.once("c", s), `held by session "it's a", session "b"`, `mcpx session release 'it'\''s a'`)
		b.equal(time.Since(began), startTimeout)
		time.AfterFunc(time.Second, func() { b.equal(b.Release("p", "b"), "[s]") })
		b.equal(b.once("c", s)+b.once("it's a", s), "31")
		b.equal(b.notices, "[]")
	})
}

func TestTotalsAreBounded(t *testing.T) {
	inBed(t, func(b *bed) {
		b.quota = 2
		s := server("s", "session", 4)
		s.Pool.MaxTotal = 1
		b.once("private-name", s)
		b.equal(b.try(b.join("q", "a"), s, "")[:78], `error: server s has no free instance: the server's "maxTotal" allows 1, held b`)
		b.contains(b.try(b.join("q", "a"), s, ""), "held by another user (")
		b.once("", server("t", "", 4))
		b.contains(b.once("", server("u", "", 4)), `"instances" quota allows 2`, "t for all callers")
	})
}

func TestARunKeepsItsInstanceToItsEnd(t *testing.T) {
	inBed(t, func(b *bed) {
		s, run := server("s", "session", 4), b.join("p", "a")
		b.try(run, s, "")
		b.Release("p", "a")
		time.Sleep(2 * idleTimeout)
		b.equal(b.try(run, s, "")+b.once("a", s)+b.once("", s), "123")
		run.Leave()
		time.Sleep(stopTime)
		b.equal(b.running(), 1)
	})
}

func TestLostStateIsNoticedOnce(t *testing.T) {
	edited := server("s", "session", 1)
	edited.Fingerprint = "edited"
	for how, lose := range map[string]func(*bed) *config.Server{
		"was stopped after 5m0s without use": func(*bed) *config.Server { time.Sleep(idleTimeout + time.Second); return nil },
		"ended unexpectedly":                 func(b *bed) *config.Server { b.conns[0].crash(); return nil },
		"was restarted":                      func(b *bed) *config.Server { b.equal(b.Restart(edited), "[s]"); return nil },
		"has a new definition":               func(*bed) *config.Server { return edited },
	} {
		inBed(t, func(b *bed) {
			s := server("s", "session", 1)
			b.once("a", s)
			if lose(b) != nil {
				s = edited
			}
			b.equal(b.once("a", s)+b.once("a", s), "22")
			b.equal(len(b.notices), 1)
			b.contains(b.notices, how)
		})
	}
}

func TestAHeldSessionDoesNotExpire(t *testing.T) {
	inBed(t, func(b *bed) {
		s, letGo := server("s", "session", 4), b.Hold("p", "a")
		b.once("a", s)
		time.Sleep(3 * idleTimeout)
		b.equal([]any{b.running(), b.Idle(), b.Status("p")[0].State, b.Status("q")}, "[1 false held []]")
		letGo()
		time.Sleep(idleTimeout + time.Second)
		b.equal([]any{b.running(), b.Idle()}, "[0 true]")
	})
}

func TestSparesAreReady(t *testing.T) {
	inBed(t, func(b *bed) {
		s, shared := server("s", "session", 3), server("shared", "", 4)
		s.Pool.Min, shared.Pool.Min = 1, 2
		b.join("p", "").Warm([]*config.Server{s, shared})
		time.Sleep(3 * idleTimeout)
		b.equal([]any{b.running(), len(b.conns), b.Idle()}, "[2 2 true]")
		for _, session := range []string{"a", "b", "c"} {
			began := time.Now()
			b.once(session, s)
			b.once(session, shared)
			b.equal(time.Since(began), "0s")
			time.Sleep(2 * startTime)
		}
		b.equal(b.running(), 4)
	})
}

func TestListingCostsNoSlotOrSecondStart(t *testing.T) {
	inBed(t, func(b *bed) {
		s := server("s", "session", 1)
		for range 2 {
			listing, err := b.join("p", "").List(b.t.Context(), s)
			b.equal([]any{listing.Instructions, err, b.once("a", s)}, "[1 <nil> 1]")
		}
	})
}

func TestAStartOutlivesItsCaller(t *testing.T) {
	inBed(t, func(b *bed) {
		s, run := server("s", "call", 4), b.join("p", "")
		ctx, cancel := context.WithTimeout(b.t.Context(), startTime/2)
		defer cancel()
		_, err := run.Lease(ctx, s, nil)
		b.contains(err, "it goes on starting")
		run.Leave()
		b.equal(b.once("", s), "1")
	})
}

func TestTimeoutsNameTheirSetting(t *testing.T) {
	inBed(t, func(b *bed) {
		s := server("s", "", 4)
		b.contains(b.try(b.join("p", ""), s, "hang"), "did not answer within 2m0s", "callTimeout")
		s = server("slow", "", 4)
		s.Pool.StartTimeout = startTime / 2
		b.contains(b.once("", s), "server slow did not start: it was not ready within 500ms", "startTimeout")
	})
}

func TestAServerThatKeepsFailingIsTriedLessOften(t *testing.T) {
	inBed(t, func(b *bed) {
		s := server("s", "", 4)
		s.Pool.Min, b.broken = 1, true
		for range 100 {
			b.contains(b.once("", s), "it is broken")
			time.Sleep(time.Second)
		}
		if b.running(); len(b.conns) > 15 {
			t.Errorf("%d starts", len(b.conns))
		}
		b.locked(func() { b.broken = false })
		b.Restart(nil)
		run := b.join("p", "")
		for range 20 { // one that works between its crashes is not held back
			b.contains(b.try(run, s, "crash"), "crashed")
			began := time.Now()
			if got := b.try(run, s, ""); len(got) > 2 || time.Since(began) > startTime+stopTime {
				t.Errorf("%s after %s", got, time.Since(began))
			}
		}
	})
}

func TestExclusiveIsOneCallAtATime(t *testing.T) {
	for exclusive, peak := range map[bool]int{true: 1, false: 3} {
		inBed(t, func(b *bed) {
			s := server("s", "", 4)
			s.Pool.Exclusive = exclusive
			var calls sync.WaitGroup
			for range 3 {
				calls.Go(func() { b.equal(b.try(b.join("p", ""), s, "slow"), "1") })
			}
			calls.Wait()
			b.equal(b.conns[0].peak, peak)
		})
	}
}

func TestRunsThatWaitForEachOtherDoNotHang(t *testing.T) {
	inBed(t, func(b *bed) {
		x, y := server("x", "call", 1), server("y", "call", 1)
		first, second := b.join("p", ""), b.join("p", "")
		b.equal(b.try(first, x, "")+b.try(second, y, ""), "12")
		began, got := time.Now(), make(chan string)
		go func() { got <- b.try(first, y, "") }()
		synctest.Wait()
		b.contains(b.try(second, x, ""), "waiting for instances that this run holds")
		second.Leave()
		b.equal([]any{<-got, time.Since(began)}, []any{3, stopTime + startTime})
	})
}

func TestAReleaseDuringAStartStrandsNoInstance(t *testing.T) {
	inBed(t, func(b *bed) {
		s, run := server("s", "session", 4), b.join("p", "a")
		first := make(chan string)
		go func() { first <- b.try(run, s, "") }()
		time.Sleep(startTime / 2)
		b.Release("p", "a")
		b.equal(b.try(run, s, "")+<-first, "11")
		run.Leave()
		time.Sleep(stopTime)
		b.equal(b.running(), 0)
	})
}
