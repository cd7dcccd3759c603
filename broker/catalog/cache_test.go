package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
)

// world is a view over made-up servers, which counts how often each is asked.
type world struct {
	*View
	dir      string
	mu       sync.Mutex
	listings map[string]*api.Listing
	asked    map[string]int
	onList   func(server *config.Server) error
}

func newWorld(t testing.TB) *world {
	w := &world{dir: t.TempDir(), listings: map[string]*api.Listing{}, asked: map[string]int{}}
	w.View = &View{Cache: NewCache(w.dir), Principal: "uid:1", Config: &config.Config{}, List: w.list}
	return w
}

func (w *world) list(_ context.Context, server *config.Server) (*api.Listing, error) {
	w.mu.Lock()
	w.asked[server.Key]++
	listing := w.listings[server.Key]
	w.mu.Unlock()
	if w.onList != nil {
		return listing, w.onList(server)
	}
	return listing, nil
}

func (w *world) add(name string, tools ...api.Tool) *config.Server {
	server := &config.Server{Key: name, Namespace: api.Identifier(name), Fingerprint: name}
	w.Config.Servers = append(w.Config.Servers, server)
	w.listings[name] = &api.Listing{Tools: tools}
	return server
}

func (w *world) restart() { w.Cache = NewCache(w.dir) }

func (w *world) wantAsked(t *testing.T, name string, want int) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked[name] != want {
		t.Errorf("%s was asked %d times, want %d", name, w.asked[name], want)
	}
}

func named(names ...string) []api.Tool {
	tools := make([]api.Tool, len(names))
	for i, name := range names {
		tools[i] = api.Tool{Name: name, InputSchema: json.RawMessage(`{"properties":{"id":{"type":"string"}},"required":["id"]}`)}
	}
	return tools
}

func TestAServerIsListedOnce(t *testing.T) {
	w := newWorld(t)
	schema := `{"description":"<\u00e9>","const":12345678901234567890}`
	server := w.add("a", api.Tool{Name: "x", InputSchema: json.RawMessage(schema)})
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { w.Namespaces(t.Context()) })
	}
	callers.Wait()
	w.restart()
	if listing, err := w.Listing(t.Context(), server); err != nil || string(listing.Tools[0].InputSchema) != schema {
		t.Errorf("from disk: %+v, %v", listing, err)
	}
	w.wantAsked(t, "a", 1)

	w.Principal = "uid:2"
	w.Namespaces(t.Context())
	w.wantAsked(t, "a", 2)
}

func TestInvalidateReachesTheDisk(t *testing.T) {
	for _, principal := range []string{"uid:1", ""} {
		w := newWorld(t)
		server := w.add("a", named("x")...)
		w.Namespaces(t.Context())
		w.listings["a"] = &api.Listing{Tools: named("x", "y")}
		w.Cache.Invalidate(principal, server)
		w.restart()
		if got := w.Namespaces(t.Context())[0].Tools; got != 2 {
			t.Errorf("invalidated for %q: %d tools", principal, got)
		}
	}
}

func TestAChangeDuringAListingIsNotLost(t *testing.T) {
	w := newWorld(t)
	w.add("a", named("x")...)
	w.onList = func(server *config.Server) error {
		w.onList, w.listings["a"] = nil, &api.Listing{Tools: named("x", "y")}
		w.Cache.Invalidate(w.Principal, server)
		return nil
	}
	if got := w.Namespaces(t.Context())[0].Tools; got != 2 {
		t.Errorf("got %d tools", got)
	}
	w.Namespaces(t.Context())
	w.wantAsked(t, "a", 2)
}

func TestAToolAddedWhileTheBrokerWasAwayResolves(t *testing.T) {
	w := newWorld(t)
	w.add("a", named("x")...)
	w.Namespaces(t.Context())
	w.listings["a"] = &api.Listing{Tools: named("x", "y")}
	w.restart()
	if _, _, err := w.Resolve(t.Context(), "a", "y"); err != nil {
		t.Error(err)
	}
	if _, _, err := w.Resolve(t.Context(), "a", "z"); err == nil {
		t.Error("z resolved")
	}
	w.wantAsked(t, "a", 2)
}

func TestABadServerCostsOnlyItsRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		for _, name := range []string{"slow", "slower", "broken", "fine"} {
			w.add(name, named("x")...)
		}
		w.add("unset").Unusable = errors.New("TOKEN is not set")
		w.onList = func(server *config.Server) error {
			switch server.Key {
			case "slow", "slower":
				time.Sleep(patience + time.Second)
			case "broken":
				time.Sleep(10 * time.Second)
				return api.Failf(api.KindUnavailable, "exit status 3").WithHint("install it")
			}
			return nil
		}
		rows := func() (text string) {
			for _, row := range w.Namespaces(t.Context()) {
				text += row.Line()
			}
			return text
		}
		wantContains(t, rows(), "slow is unavailable: still starting", "slower is unavailable: still starting",
			"broken is unavailable: exit status 3; install it", "fine (1 tool): x", "unset is unavailable: TOKEN is not set")
		time.Sleep(2 * time.Second)
		wantContains(t, rows(), "slow (1 tool)", "exit status 3")
		w.wantAsked(t, "slow", 1)
		w.wantAsked(t, "broken", 1)
		w.wantAsked(t, "unset", 0)

		w.onList = nil
		if _, _, err := w.Resolve(t.Context(), "broken", "x"); err != nil {
			t.Errorf("a call should try again at once: %v", err)
		}
	})
}

func TestMemoryIsBounded(t *testing.T) {
	w := newWorld(t)
	w.Cache.maxBytes = 3 * sizeOf(&api.Listing{Tools: named("x")})
	for name := range strings.SplitSeq("abcdef", "") {
		w.add(name, named("x")...)
		if _, _, err := w.Resolve(t.Context(), name, "x"); err != nil {
			t.Fatal(err)
		}
	}
	if len(w.Cache.entries) != 3 || w.Cache.entries[cacheKey{w.Principal, "a"}] != nil {
		t.Errorf("kept %v", w.Cache.entries)
	}
	w.Namespaces(t.Context())
	w.wantAsked(t, "a", 1)
}

func TestDamagedAndOldFilesAreMisses(t *testing.T) {
	w := newWorld(t)
	w.add("a", named("x")...)
	w.Namespaces(t.Context())
	if err := os.WriteFile(w.Cache.disk.path(cacheKey{w.Principal, "a"}, listingFile), []byte(`{"tools":[`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		after time.Duration
		asked int
	}{{0, 2}, {time.Hour, 2}, {unusedFileLife + time.Hour, 3}} {
		w.Cache.disk.sweep(time.Now().Add(step.after))
		w.restart()
		w.Namespaces(t.Context())
		w.wantAsked(t, "a", step.asked)
	}
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
