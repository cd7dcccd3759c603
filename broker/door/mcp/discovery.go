package mcpdoor

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
)

// maxCatalogTokens is about the most that fits a reply.
const maxCatalogTokens = 6000

type searchArguments struct {
	Query string `json:"query"`
	Limit int    `json:"limit"`
}

func (r *request) search(args searchArguments) (*mcp.CallToolResult, error) {
	found, err := client.Do(r.ctx, r.broker, api.Search, api.SearchQuery{Narrowed: r.conn.narrowing.InQuery(), Words: args.Query, Limit: args.Limit, ToolsOnly: true})
	if err != nil {
		return nil, err
	}
	matches := cmp.Or(api.MatchesText(found.Items), "nothing matches; try other words, or mcpx_catalog\n")
	return r.text(matches + api.UnlistedText(found.Unlisted)), nil
}

// names is a list of names. Models often give a lone string for one.
type names []string

func (n *names) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]string)(n))
}

type typesArguments struct {
	Namespaces names `json:"namespaces"`
}

// types falls back on signatures when the full types would not fit.
func (r *request) types(args typesArguments) (*mcp.CallToolResult, error) {
	query := api.TypesQuery{Narrowed: r.conn.narrowing.InQuery(), Names: args.Namespaces}
	text, err := client.Do(r.ctx, r.broker, api.Types, query)
	if err != nil {
		return nil, err
	}
	if encodedSize(string(text)) <= replyBudget || strings.Contains(strings.Join(query.Names, ""), ".") {
		return r.text(string(text)), nil
	}
	only := r.conn.narrowing
	only.NS = strings.Split(strings.Join(query.Names, ","), ",") // Types has found each within the connection's own
	text, err = client.Do(r.ctx, r.broker, api.Catalog, api.CatalogQuery{Narrowed: only.InQuery(), Budget: maxCatalogTokens})
	return r.text("// The full types are too long, so these are signatures. Ask for \"ns.tool\" to see more of one.\n" + string(text)), err
}

type catalogArguments struct {
	Budget int    `json:"budget"`
	Bias   string `json:"bias"`
}

func (r *request) catalog(args catalogArguments) (*mcp.CallToolResult, error) {
	text, err := client.Do(r.ctx, r.broker, api.Catalog, api.CatalogQuery{Narrowed: r.conn.narrowing.InQuery(), Budget: min(args.Budget, maxCatalogTokens), Bias: args.Bias})
	return r.text(string(text)), err
}

func (r *request) namespaces(api.None) (*mcp.CallToolResult, error) {
	namespaces, err := client.Do(r.ctx, r.broker, api.ListNamespaces, r.conn.narrowing.InQuery())
	var text strings.Builder
	for _, namespace := range namespaces {
		text.WriteString(namespace.Line())
	}
	return r.text(cmp.Or(text.String(), "no server is configured; the user can add some with mcpx init or mcpx servers add")), err
}
