package main

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// These tools turn to their caller in the middle of a call.
func init() {
	turning("interview", &mcp.ElicitParams{Message: "Your name?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`)})
	turning("consult", &mcp.CreateMessageParams{MaxTokens: 9, Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "Well?"}}}}) //nolint:staticcheck // deprecated, but servers still ask
	server.AddTool(&mcp.Tool{Name: "halfway", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, request *mcp.CallToolRequest) (result, error) {
		err := request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken(), Progress: 5, Total: 10, Message: "half"})
		<-ctx.Done()
		return text("stopped"), err
	})
}

// turning adds a tool that gives its caller's response to a request.
func turning(name string, input mcp.InputRequest) {
	server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, request *mcp.CallToolRequest) (result, error) {
		if response := request.Params.InputResponses["q"]; response != nil {
			return structured(response), nil
		}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": input}}, nil
	})
}
