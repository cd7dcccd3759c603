// Package mcpdoor is mcpx as an MCP server, on stdio and on HTTP, in both eras of the protocol.
// It is only a client of the broker's API, so a call takes the same path through it as through any door.
package mcpdoor

import (
	"context"
	_ "embed"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
	"mcpx.dev/mcpx/limits"
)

//go:embed instructions.txt
var instructions string

const (
	// firstStateless is the first revision with no handshake, in which a server cannot send requests.
	firstStateless = "2026-07-28"
	// maxRequest leaves room around a call's largest arguments.
	maxRequest = 48 * limits.MiB
)

// server serves one principal. Each request's context holds its connection.
type server struct {
	*mcp.Server
	parked      parkedRuns
	connections sync.Map // the protocol's session id ► a *connection that has had a run
}

func newServer() *server {
	s := &server{Server: mcp.NewServer(&mcp.Implementation{Name: "mcpx", Version: api.Version}, &mcp.ServerOptions{
		Instructions: instructions,
		// No list ever changes, whatever the servers behind mcpx do. The SDK answers for prompts, with none.
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{}, Prompts: &mcp.PromptCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})}
	s.AddSendingMiddleware(forgetForms)
	s.addTools()
	s.AddResourceTemplate(&mcp.ResourceTemplate{Name: "artifact", URITemplate: api.ArtifactScheme + "{id}", Description: "A file that a script kept"}, readArtifact)
	return s
}

// ServeStdio serves one client until its input or ctx ends. It reaches the broker only when a request needs it.
func ServeStdio(ctx context.Context, broker *client.Client, narrowing api.Narrowing) error {
	conn := newConnection(broker, narrowing, "")
	defer conn.close()
	// Signals end the connection, and so its runs; the SDK would wait for them.
	defer context.AfterFunc(ctx, conn.end)()
	err := newServer().Run(conn.attach(ctx), &mcp.StdioTransport{MaxLineLength: maxRequest})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func readArtifact(ctx context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	uri := request.Params.URI
	broker := connectionOf(ctx).brokerFor(request, "")
	found, err := client.Do(ctx, broker, api.ArtifactList, api.ArtifactQuery{ID: uri[len(api.ArtifactScheme):]})
	if err != nil {
		return nil, err
	}
	if len(found) != 1 || found[0].URI != uri {
		return nil, mcp.ResourceNotFoundError(uri)
	}
	const maxResource = 32 * limits.MiB
	artifact := found[0]
	if artifact.Size > maxResource {
		return nil, api.Failf(api.KindLimit, "the artifact is larger than %s; mcpx artifact get %s gives it", limits.FormatSize(maxResource), artifact.ID)
	}
	data, err := contentOf(ctx, broker, artifact)
	contents := &mcp.ResourceContents{URI: uri, MIMEType: artifact.MIME, Blob: data}
	if artifact.Textual() && utf8.Valid(data) && len(data) > 0 {
		contents.Text, contents.Blob = string(data), nil
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{contents}}, err
}

func contentOf(ctx context.Context, broker *client.Client, artifact api.Artifact) ([]byte, error) {
	content, err := broker.OpenArtifact(ctx, artifact.ID)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
