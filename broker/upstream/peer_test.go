//go:build peers

package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/isolate/testkit"
)

// serveEverything runs the reference server over an HTTP transport, and gives its address.
func serveEverything(t *testing.T, transport string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	cmd := exec.CommandContext(t.Context(), testkit.Peer(t, "mcp-server-everything"), transport)
	cmd.Env = append(os.Environ(), fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if c, err := net.Dial("tcp", free.Addr().String()); err == nil {
			c.Close()
			break
		}
	}
	return "http://" + free.Addr().String()
}

func TestPeerEverythingWorksOverEachTransport(t *testing.T) {
	for name, server := range map[string]func(*testing.T) *config.Server{
		"stdio": func(t *testing.T) *config.Server { return command(testkit.Peer(t, "mcp-server-everything")) },
		"http":  func(t *testing.T) *config.Server { return remote(serveEverything(t, "streamableHttp") + "/mcp") },
		"sse":   func(t *testing.T) *config.Server { return remote(serveEverything(t, "sse") + "/sse") },
	} {
		t.Run(name, func(t *testing.T) {
			b, server := newBed(t), server(t)
			server.Sampling = true
			c := b.connect(server)
			b.contains(b.call(c, tool("echo", `{"message":"hi"}`)), "Echo: hi")
			listing, err := c.List(b.context())
			if err != nil || len(listing.Tools) < 10 || len(listing.Prompts) == 0 || len(listing.Resources) == 0 || len(listing.Templates) == 0 || listing.Instructions == "" {
				t.Fatalf("%+v, %v", listing, err)
			}
			b.contains(b.call(c, Request{Method: GetPrompt, Name: "simple-prompt"}), `"messages"`)
			b.contains(b.call(c, Request{Method: ReadResource, Name: "demo://resource/dynamic/text/1"}), `"contents"`)

			var steps atomic.Int32
			long := tool("trigger-long-running-operation", `{"duration":0.2,"steps":2}`)
			long.Caller.Progress = func(_, _ float64, _ string) { steps.Add(1) }
			if b.call(c, long); steps.Load() == 0 {
				t.Error("no progress was reported")
			}
			answer := func(text string) func(context.Context, json.RawMessage) (json.RawMessage, error) {
				return func(context.Context, json.RawMessage) (json.RawMessage, error) { return json.RawMessage(text), nil }
			}
			asks := tool("trigger-elicitation-request", `{}`)
			asks.Caller.Elicit = answer(`{"action":"accept","content":{"name":"a-name"}}`)
			b.contains(b.call(c, asks), "a-name")
			samples := tool("trigger-sampling-request", `{"prompt":"p"}`)
			samples.Caller.Sample = answer(`{"role":"assistant","model":"m","content":{"type":"text","text":"a-sample"}}`)
			b.contains(b.call(c, samples), "a-sample")
		})
	}
}

// BenchmarkPeerCall times a call through a Conn beside the same through go-sdk's own client.
func BenchmarkPeerCall(t *testing.B) {
	program := testkit.Peer(t, "mcp-server-everything")
	b := newBed(t)
	c := b.connect(command(program))
	direct, err := mcp.NewClient(&mcp.Implementation{Name: "direct"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: exec.Command(program)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer direct.Close()
	for _, size := range []int{8, 8 << 20} {
		message := strings.Repeat("x", size)
		req := tool("echo", `{"message":"`+message+`"}`)
		t.Run(fmt.Sprint(size, "B"), func(t *testing.B) {
			var ours, theirs time.Duration
			for t.Loop() {
				began := time.Now()
				_, err := c.Call(t.Context(), req)
				between := time.Now()
				_, directErr := direct.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]any{"message": message}})
				if err != nil || directErr != nil {
					t.Fatal(err, directErr)
				}
				ours, theirs = ours+between.Sub(began), theirs+time.Since(between)
			}
			t.ReportMetric(float64(ours)/float64(theirs), "x-go-sdk")
		})
	}
}
