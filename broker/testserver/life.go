package main

import (
	"context"
	"fmt"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func init() {
	tool("crash", "", func(context.Context, none) (result, error) {
		fmt.Fprintln(os.Stderr, "crashing on request")
		os.Exit(3)
		return nil, nil
	})
	tool("grow", "", func(context.Context, none) (result, error) {
		tool("grown", "", func(context.Context, none) (result, error) { return text("new"), nil })
		return text("added"), nil
	})
	// A tool whose description is in a file stands for a program that is upgraded under an unchanged config.
	if description, err := os.ReadFile(os.Getenv("DESCRIPTION_FILE")); err == nil {
		server.AddTool(&mcp.Tool{Name: "described", Description: string(description), InputSchema: map[string]string{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (result, error) { return text(string(description)), nil })
	}
}
