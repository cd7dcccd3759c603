package main

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type (
	none   struct{}
	result = *mcp.CallToolResult
)

func init() {
	tool("echo", "", func(_ context.Context, args json.RawMessage) (result, error) { return structured(args), nil })
	tool("say", `"text":{"type":"string"}`, func(_ context.Context, args struct{ Text string }) (result, error) { return text(args.Text), nil })
	tool("fail", "", func(_ context.Context, args json.RawMessage) (result, error) {
		failed := failure("it went wrong")
		failed.StructuredContent = args
		return failed, nil
	})
	tool("fill", `"bytes":{"type":"integer"}`, func(_ context.Context, args struct{ Bytes int }) (result, error) {
		return text(strings.Repeat("x", args.Bytes)), nil
	})
	tool("image", "", func(context.Context, none) (result, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "a picture"}, &mcp.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG\x00\xff")}}}, nil
	})
	tool("env", `"name":{"type":"string"}`, func(_ context.Context, args struct{ Name string }) (result, error) {
		return text(os.Getenv(args.Name)), nil
	})

	var counted, sleeping, mostSleeping, cancelled atomic.Int64
	tool("count", "", func(context.Context, none) (result, error) {
		return structured(map[string]int64{"n": counted.Add(1)}), nil
	})
	tool("sleep", `"ms":{"type":"integer"}`, func(ctx context.Context, args struct{ Ms int }) (result, error) {
		now := sleeping.Add(1)
		defer sleeping.Add(-1)
		for most := mostSleeping.Load(); now > most && !mostSleeping.CompareAndSwap(most, now); {
			most = mostSleeping.Load()
		}
		select {
		case <-time.After(time.Duration(args.Ms) * time.Millisecond):
		case <-ctx.Done():
			cancelled.Add(1)
		}
		return text("awake"), nil
	})
	tool("sleepers", "", func(context.Context, none) (result, error) {
		return structured(map[string]int64{"now": sleeping.Load(), "most": mostSleeping.Load(), "cancelled": cancelled.Load()}), nil
	})

	for _, name := range []string{"API-get-user", "3d", "delete", "then", "list-items", "list_items"} {
		tool(name, "", func(context.Context, none) (result, error) { return text(name), nil })
	}
	server.AddResource(&mcp.Resource{Name: "greeting", URI: "test://greeting"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "test://greeting", Text: "hello"}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, request *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "greet " + request.Params.Arguments["who"]}}}}, nil
	})
}
