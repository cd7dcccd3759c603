package main

import (
	"context"
	"encoding/json"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A tool whose description is in a file, so that it can change under an unchanged config.
func init() {
	description, err := os.ReadFile(os.Getenv("TESTSERVER_DESCRIPTION"))
	if err != nil {
		return
	}
	changing := &mcp.Tool{Name: "changing", Description: string(description), InputSchema: json.RawMessage(`{"type":"object"}`)}
	server.AddTool(changing, func(context.Context, *mcp.CallToolRequest) (result, error) { return text("called"), nil })
}
