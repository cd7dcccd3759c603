// Package adapt has what it takes to present something that is not an MCP server as one.
package adapt

import (
	"cmp"
	"context"
	"encoding/base64"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/upstream"
)

// Arguments are a call's arguments, each as the script wrote it.
type Arguments map[string]jsontext.Value

// Tool is one thing that can be called.
type Tool struct {
	api.Tool
	Parameters []string // any other argument is refused
	// Call gives a Result, or an *upstream.Error. It reads at most limit bytes.
	Call func(ctx context.Context, args Arguments, limit int64) ([]byte, error)
}

// Conn is an upstream.Conn with a fixed set of tools.
type Conn struct {
	listing api.Listing
	tools   map[string]Tool
	life    context.Context
	end     context.CancelFunc
}

// NewConn offers tools, whose names must differ.
func NewConn(instructions string, tools []Tool) *Conn {
	c := &Conn{listing: api.Listing{Instructions: instructions}, tools: make(map[string]Tool, len(tools))}
	for _, tool := range tools {
		c.listing.Tools, c.tools[tool.Name] = append(c.listing.Tools, tool.Tool), tool
	}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// List gives the tools.
func (c *Conn) List(context.Context) (*api.Listing, error) {
	return &api.Listing{Instructions: c.listing.Instructions, Tools: slices.Clone(c.listing.Tools)}, nil
}

// Call runs a tool.
func (c *Conn) Call(ctx context.Context, req upstream.Request) (stdjson.RawMessage, error) {
	tool, known := c.tools[req.Name]
	if req.Method != upstream.CallTool {
		return nil, &upstream.Error{Err: errors.New("this server has tools only, and no resources or prompts")}
	} else if !known {
		return nil, &upstream.Error{Err: fmt.Errorf("there is no tool %q", req.Name)}
	}
	args := Arguments{}
	if len(req.Args) > 0 {
		if err := json.Unmarshal(req.Args, &args); err != nil {
			return nil, Invalid(err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(tool.Parameters, name) {
			return nil, Invalid(fmt.Errorf("there is no parameter %q; there are: %s", name, cmp.Or(strings.Join(tool.Parameters, ", "), "none")))
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	return tool.Call(ctx, args, req.MaxResult)
}

// Done is closed by Close.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Close cancels the calls in flight.
func (c *Conn) Close() error {
	c.end()
	return nil
}

// Invalid refuses a call for its arguments, with the JSON-RPC code that a server would use.
func Invalid(err error) error {
	return &upstream.Error{Outcome: upstream.NotSent, Code: -32602, Err: fmt.Errorf("invalid arguments: %w", err)}
}

// Text spells a value where only text can go: a string as it is, anything else as its JSON.
func Text(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // Conn.Call has found it valid
	return string(text)
}

// Result is an MCP tool result.
type Result struct {
	Content    []Block        `json:"content"`
	Structured jsontext.Value `json:"structuredContent,omitzero"`
	IsError    bool           `json:"isError,omitzero"`
	Meta       map[string]any `json:"_meta,omitempty"`
}

// Block is a piece of a result's content.
type Block map[string]any

// Content makes a block of bytes: text if they are text, else an image, audio or a blob.
func Content(data []byte, mediaType string) []Block {
	if utf8.Valid(data) {
		return []Block{{"type": "text", "text": string(data)}}
	}
	mediaType, _, _ = mime.ParseMediaType(mediaType)
	encoded := base64.StdEncoding.EncodeToString(data)
	if kind, _, _ := strings.Cut(mediaType, "/"); kind == "image" || kind == "audio" {
		return []Block{{"type": kind, "data": encoded, "mimeType": mediaType}}
	}
	blob := map[string]string{"uri": "mcpx://output", "blob": encoded, "mimeType": cmp.Or(mediaType, "application/octet-stream")}
	return []Block{{"type": "resource", "resource": blob}}
}

// JSON gives the result as a Conn returns it.
func (r Result) JSON() ([]byte, error) {
	encoded, err := json.Marshal(r, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, &upstream.Error{Outcome: upstream.Answered, Err: err}
	}
	return encoded, nil
}
