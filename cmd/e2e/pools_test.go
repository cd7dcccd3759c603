package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

const poolsCount = `(await t.count()).n`

func poolsBed(t *testing.T, settings testbed.Object) *testbed.Bed {
	server := testbed.Fixture(t)
	server["mcpx"] = settings
	return testbed.New(t).Servers(testbed.Object{"t": server})
}

func poolsExpect(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprintf("%+v", got); !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000s", part, text)
		}
	}
}

// poolsCounts runs one count in a session, which must give n and the notice, if any.
func poolsCounts(b *testbed.Bed, session string, n int, notice string) {
	b.T.Helper()
	result := b.Exec(poolsCount, "--session", session)
	notices := strings.Join(result.Notices, "\n")
	if string(result.Result) != fmt.Sprint(n) || !strings.Contains(notices, notice) || notice == "" && notices != "" {
		b.T.Errorf("session %s: want %d and notice %q, got %s, %q, %s", session, n, notice, result.Result, notices, result.Error)
	}
}

func TestASessionKeepsItsServerOrIsToldWhyNot(t *testing.T) {
	t.Parallel()
	b := poolsBed(t, testbed.Object{"scope": "session"})
	poolsCounts(b, "a", 1, "")
	poolsCounts(b, "b", 1, "")
	poolsCounts(b, "a", 2, "")
	poolsExpect(t, strings.Fields(b.Must("session", "list")), "a t 0", "b t 0")
	poolsExpect(t, strings.Fields(b.Must("status")), "t idle session a", "t idle session b")

	crashed := b.Exec(`await t.crash()`, "--session", "a")
	poolsExpect(t, []any{crashed.Error, crashed.Calls}, "status 3", "crashing on request", "Status:unknown")
	poolsCounts(b, "a", 1, "ended unexpectedly")
	poolsCounts(b, "b", 2, "")

	poolsExpect(t, b.Run("restart", "nosuch"), "Code:2")
	poolsExpect(t, b.Must("restart", "t"), "restarted t, t")
	poolsCounts(b, "a", 1, "was restarted")

	b.Value(`await state.set("k", 1)`, "--session", "a")
	poolsExpect(t, b.Must("session", "release", "a"), "released t")
	poolsExpect(t, b.Value(`await state.keys()`, "--session", "a"), "[]")
	poolsCounts(b, "a", 1, "")

	b.Must("stop")
	poolsCounts(b, "a", 1, "with an earlier broker")
	poolsCounts(b, "a", 2, "")
}

func TestAHeldSessionIsReleasedWhenItsClientGoes(t *testing.T) {
	t.Parallel()
	b := poolsBed(t, testbed.Object{"scope": "session", "idleTimeout": "50ms"})
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://mcpx/v1/session/hold?release=true", nil)
	request.Header.Set(api.HeaderSession, "held")
	reply, err := b.HTTP().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	first, _ := bufio.NewReader(reply.Body).ReadString('\n')
	poolsExpect(t, first, `"held"`)
	poolsCounts(b, "held", 1, "")
	poolsCounts(b, "loose", 1, "")
	testbed.Eventually(t, "the loose session's server expires", func() bool { return len(b.Status().Instances) == 1 })
	poolsCounts(b, "held", 2, "")
	poolsCounts(b, "loose", 1, "without use")
	hangUp()
	testbed.Eventually(t, "no session is left", func() bool { return strings.TrimSpace(b.Must("session", "list", "--json")) == "[]" })
	poolsCounts(b, "held", 1, "")
}

func TestAFilteredToolCannotBeCalled(t *testing.T) {
	t.Parallel()
	b := poolsBed(t, testbed.Object{"excludeTools": []string{"count"}})
	poolsExpect(t, b.Must("call", "t.say", `{"text":"the control"}`), "the control")
	poolsExpect(t, b.Run("call", "t.count", "{}"), "Code:1", "no tool")
}

func TestAChangedListingIsFollowed(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	server := testbed.Fixture(t)
	server["env"] = testbed.Object{"DESCRIPTION_FILE": b.Write("description", "first")}
	b.Servers(testbed.Object{"t": server})
	b.Value(`await t.grow()`)
	testbed.Eventually(t, "the new tool is known", func() bool { return b.Exec(`await t.grown()`).OK })

	b.Must("restart")
	b.Must("lock")
	poolsExpect(t, b.Value(`await t.described()`), "first")
	b.Must("stop")
	b.Write("description", "upgraded")
	poolsExpect(t, b.Run("call", "t.described", "{}"), "Code:77")

	b.Must("lock")
	b.Must("stop")
	b.Write("description", "refreshed")
	poolsExpect(t, b.Must("types", "t.described"), "upgraded")
	poolsExpect(t, b.Must("refresh"), "NAMESPACE")
	poolsExpect(t, b.Run("lock", "--check"), "refreshed")
}
