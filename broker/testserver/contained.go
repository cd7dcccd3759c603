package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// attempt shows what a server in a container can do. It answers with a value, "ok", or the innermost error.
func init() {
	tool("attempt", "", func(_ context.Context, args struct{ Do, On string }) (*mcp.CallToolResult, error) {
		said, err := attemptTo(args.Do, args.On)
		for ; err != nil; err = errors.Unwrap(err) {
			said = err.Error()
		}
		return text(said), nil
	})
}

func attemptTo(do, on string) (string, error) {
	switch do {
	case "describe":
		dir, err := os.Getwd()
		return fmt.Sprint(os.Args, " in ", dir, " with ", strings.Join(slices.Sorted(slices.Values(os.Environ())), " ")), err
	case "read":
		data, err := os.ReadFile(on)
		return string(data), err
	case "write":
		return "ok", os.WriteFile(on, []byte("written"), 0o644)
	case "move":
		return "ok", os.Rename(on, on+".moved")
	case "spawn":
		return "ok", exec.Command(os.Args[0]).Run() // which ends with its empty input
	case "dial-self":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		defer listener.Close()
		return attemptTo("dial", listener.Addr().String())
	case "dial":
		conn, err := net.Dial("tcp", on)
		if err != nil {
			return "", err
		}
		return "ok", conn.Close()
	}
	return "", fmt.Errorf("cannot %s", do)
}
