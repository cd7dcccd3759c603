// Command testserver is the MCP server of the end-to-end tests. Each file adds its tools in init.
package main

import (
	"context"
	"encoding/json"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var server = mcp.NewServer(&mcp.Implementation{Name: "testserver", Version: "1"}, nil)

// tool adds a tool whose arguments are an A. schema is its input schema's properties, if it declares any.
func tool[A any](name, properties string, run func(context.Context, A) (*mcp.CallToolResult, error)) {
	schema := `{"type":"object"}`
	if properties != "" {
		schema = `{"type":"object","properties":{` + properties + `}}`
	}
	server.AddTool(&mcp.Tool{Name: name, Description: "The " + name + " tool.", InputSchema: json.RawMessage(schema)},
		func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var args A
			if err := json.Unmarshal(request.Params.Arguments, &args); err != nil {
				return failure("invalid arguments: " + err.Error()), nil
			}
			return run(ctx, args)
		})
}

func text(said string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said}}}
}

func failure(said string) *mcp.CallToolResult {
	result := text(said)
	result.IsError = true
	return result
}

func structured(value any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: value}
}

func main() {
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
