package upstream

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestNoiseIsSkippedAndACrashIsExplained(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	c := b.connect(stdioFake("noisy"))
	if got := b.call(c, tool("echo", "{\r\n\"a\":\n1}")); got != `{  "a": 1}` {
		t.Error(got)
	}
	if crash := b.fails(c, tool("crash", ""), Unknown, "server s: it exited with status 3", "eeepanic with [redacted]"); len(crash.Error()) > 4096 {
		t.Errorf("the error has %d bytes", len(crash.Error()))
	}
	select {
	case <-c.Done():
	default:
		t.Error("the call failed before the instance was done")
	}
	_ = b.fails(c, tool("exact", ""), NotSent, "status 3")
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	_, err := b.Dial(b.context(), stdioFake("broken"), "")
	if err == nil || err.Error() != "it exited with status 7; its standard error ends:\nbad token [redacted]" {
		t.Error(err)
	}
}

func TestAStartThatHangsEndsWithItsContext(t *testing.T) {
	t.Parallel()
	b, said := newBed(t), filepath.Join(t.TempDir(), "said")
	ctx, cancel := context.WithCancel(b.context())
	go func() {
		defer cancel()
		for _, err := os.Stat(said); err != nil && ctx.Err() == nil; _, err = os.Stat(said) {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	_, err := b.Dial(ctx, command("sh", "-c", `read request; echo installing >&2; touch "$0"; sleep 100`, said), "")
	if !errors.Is(err, context.Canceled) || !strings.HasSuffix(err.Error(), "installing") {
		t.Error(err)
	}
}

func TestAServerThatStopsReadingHoldsNoCall(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	c := b.connect(stdioFake("plain"))
	for _, step := range []struct {
		req     Request
		outcome Outcome
	}{
		{tool("deaf", ""), Unknown},
		{tool("echo", `{"a":"`+strings.Repeat("x", 4<<20)+`"}`), Unknown},
		{tool("exact", ""), NotSent},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		if _, err := c.Call(ctx, step.req); !errors.Is(err, context.DeadlineExceeded) || classify(err).Outcome != step.outcome {
			t.Errorf("%s: %#v", step.req.Name, err)
		}
		cancel()
	}
}

func TestTheProtocolIsFoundOutOnce(t *testing.T) {
	t.Parallel()
	for quirk, want := range map[string]struct {
		protocol string
		starts   int // for two connections, at most
	}{
		"ignores-discover":  {"2025-06-18", 2},
		"exits-on-discover": {"2025-06-18", 3},
		"claims-the-newest": {"2025-11-25", 3},
		"slow-stateless":    {"2026-07-28", 3},
	} {
		t.Run(quirk, func(t *testing.T) {
			t.Parallel()
			b, starts := newBed(t), filepath.Join(t.TempDir(), "starts")
			server := stdioFake(quirk, starts)
			for range 2 {
				c := b.connect(server)
				b.call(c, tool("exact", ""))
				if cached, _ := dialectCache(b.options.CacheDir, server).load(); cached.Protocol != want.protocol {
					t.Errorf("cached %+v", cached)
				}
			}
			if marks, _ := os.ReadFile(starts); len(marks) > want.starts {
				t.Errorf("%d starts", len(marks))
			}
		})
	}
}

func TestAStaleCacheIsMendedAndANewerOneKept(t *testing.T) {
	t.Parallel()
	b, server := newBed(t), stdioFake("exits-on-discover")
	cache := dialectCache(b.options.CacheDir, server)
	cache.store(dialect{Protocol: "2026-07-28"})
	b.connect(server)
	if cached, _ := cache.load(); cached.Protocol != "2025-06-18" {
		t.Errorf("cached %+v", cached)
	}
	_ = os.WriteFile(string(cache), []byte(`{"version":2}`), 0o600)
	if _, err := b.Dial(b.context(), server, ""); err == nil || !strings.Contains(err.Error(), "newer mcpx") {
		t.Error(err)
	}
}

func TestProtocolForcesARevision(t *testing.T) {
	t.Parallel()
	b, server := newBed(t), stdioFake("exits-on-discover")
	server.Protocol = "2025-06-18"
	b.contains(b.call(b.connect(server), tool("hello", "")), `"protocolVersion":"2025-06-18"`)
	for protocol, want := range map[string]string{"2026-07-28": "forces 2026-07-28", "latest": "which is none of 2026-07-28, 2025-11-25"} {
		server = stdioFake("plain")
		server.Protocol = protocol
		if _, err := b.Dial(b.context(), server, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", protocol, err)
		}
	}
}
