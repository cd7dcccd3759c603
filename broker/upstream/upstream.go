// Package upstream speaks to what stands behind a namespace. Each kind of upstream is a Conn.
package upstream

import (
	"context"
	"encoding/json"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
)

// Dial starts or connects to one instance of a server, for a principal. ctx bounds the start only.
type Dial func(ctx context.Context, server *config.Server, principal string) (Conn, error)

// Conn is one live instance. Its methods may be called from many goroutines.
type Conn interface {
	// List reads all that the instance offers, every page of it.
	List(ctx context.Context) (*api.Listing, error)
	// Call sends one request, never twice if it may have run, and gives the MCP result as the
	// server wrote it. A result with isError is a result. Every error is an *Error.
	Call(ctx context.Context, req Request) (json.RawMessage, error)
	// Done is closed when the instance is gone and its processes have ended.
	Done() <-chan struct{}
	// Close ends the instance and removes its files.
	Close() error
}

// The methods that a Request may have.
const (
	CallTool     = "tools/call"
	ReadResource = "resources/read"
	GetPrompt    = "prompts/get"
)

// Request is one call.
type Request struct {
	Method string
	Name   string          // of the tool or prompt, or the resource's URI
	Args   json.RawMessage // a JSON object, sent byte for byte
	// MaxResult fails this call, with a *limits.Exceeded inside the *Error, if its result is longer.
	MaxResult int64
	Caller    Listener
}

// Listener is the caller whose call is in flight. Nil functions are things it cannot do.
type Listener struct {
	// ID is equal for calls of one run. A server's question that cannot be traced to one ID is declined.
	ID       string
	Notice   func(text string)
	Progress func(progress, total float64, message string)
	// Elicit and Sample take the params of the server's request and give its result, as MCP JSON.
	Elicit func(ctx context.Context, params json.RawMessage) (json.RawMessage, error)
	Sample func(ctx context.Context, params json.RawMessage) (json.RawMessage, error)
}

// Outcome says how far a failed call got.
type Outcome int

// Outcomes of a failed call.
const (
	NotSent  Outcome = iota
	Answered         // the server replied, with an error or with too much
	Unknown          // sent, and no answer came
)

// Error is a call that gave no result.
type Error struct {
	Outcome Outcome
	Code    int64           // of the JSON-RPC error, when there is one
	Data    json.RawMessage // likewise
	Err     error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }
