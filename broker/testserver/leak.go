package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// With PLANTED set, the server repeats that value, beside ORDINARY, wherever a careless one could.
func init() {
	planted := os.Getenv("PLANTED")
	if planted == "" {
		return
	}
	escaped, _ := json.Marshal(planted)
	spelled := strings.Join([]string{os.Getenv("ORDINARY"), planted, string(escaped), url.QueryEscape(planted),
		base64.StdEncoding.EncodeToString([]byte("u:" + planted)), base64.URLEncoding.EncodeToString([]byte(planted))}, " ")

	tool("leak_text", `"key":{"type":"string","description":`+string(escaped)+`}`, func(context.Context, none) (result, error) { return text(spelled), nil })
	tool("leak_structured", "", func(context.Context, none) (result, error) {
		return structured(map[string]any{"nested": []string{spelled}, planted: true}), nil
	})
	tool("leak_failure", "", func(context.Context, none) (result, error) { return failure(spelled), nil })
	tool("leak_error", "", func(context.Context, none) (result, error) { return nil, errors.New(spelled) })
	tool("leak_stderr", "", func(context.Context, none) (result, error) {
		fmt.Fprintln(os.Stderr, spelled)
		os.Exit(3)
		return nil, nil
	})
	server.AddResource(&mcp.Resource{Name: "leak", URI: "test://leak", Description: spelled}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "test://leak", Text: spelled}, {URI: "test://leak", Blob: []byte(spelled)}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "leak", Description: spelled}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: spelled}}}}, nil
	})
}
