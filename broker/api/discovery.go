package api

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The operations of discovery. They start only servers that have never been listed.
var (
	ListNamespaces = Op[Narrowed, []Namespace]{Method: "GET", Path: "/v1/namespaces", Summary: "List the servers"}
	ListTools      = Op[ListQuery, Found[Match]]{Method: "GET", Path: "/v1/tools", Summary: "List tools with their signatures"}
	ListResources  = Op[ListQuery, Found[Offer]]{Method: "GET", Path: "/v1/resources", Summary: "List resources and their templates"}
	ListPrompts    = Op[ListQuery, Found[Offer]]{Method: "GET", Path: "/v1/prompts", Summary: "List prompts"}
	Search         = Op[SearchQuery, Found[Match]]{Method: "GET", Path: "/v1/search", Summary: "Rank tools and named scripts by words"}
	Types          = Op[TypesQuery, Text]{Method: "GET", Path: "/v1/types", Summary: "Declare the types of namespaces or tools"}
	Catalog        = Op[CatalogQuery, Text]{Method: "GET", Path: "/v1/catalog", Summary: "Show every namespace within a budget of tokens"}
	TypedClient    = Op[Narrowed, Text]{Method: "GET", Path: "/v1/client.ts", Summary: "Give a TypeScript module that types every tool"}
)

// Narrowed carries a Narrowing in a query, as JSON.
type Narrowed struct {
	Narrowing string `json:"narrowing,omitempty"`
}

// JSON is empty when nothing is narrowed.
func (n Narrowed) JSON() string { return n.Narrowing }

// InQuery gives n in the form that a query takes.
func (n Narrowing) InQuery() Narrowed {
	if len(n.NS)+len(n.Allow)+len(n.Policies)+len(n.PolicyVars) == 0 {
		return Narrowed{}
	}
	text, _ := json.Marshal(n) // only strings and bytes
	return Narrowed{string(text)}
}

// ListQuery names one namespace, or none for all.
type ListQuery struct {
	Narrowed
	NS string `json:"ns,omitempty"`
}

// SearchQuery is a search.
type SearchQuery struct {
	Narrowed
	Words     string `json:"q"`
	Limit     int    `json:"limit,omitempty"`
	ToolsOnly bool   `json:"toolsOnly,omitempty"` // leave named scripts out
}

// TypesQuery names namespaces, and tools as "ns.tool".
type TypesQuery struct {
	Narrowed
	Names    []string `json:"ns"`
	Language string   `json:"lang,omitempty"` // typescript (the default) or python
}

// CatalogQuery asks for an overview, or with Since for what has changed.
type CatalogQuery struct {
	Narrowed
	Budget int    `json:"budget,omitempty"` // tokens
	Bias   string `json:"bias,omitempty"`
	Since  string `json:"since,omitempty"`
}

// Namespace is one server, as discovery lists it.
type Namespace struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Tools       int    `json:"tools"`
	Resources   int    `json:"resources,omitempty"`
	Prompts     int    `json:"prompts,omitempty"`
	// Error says why the server could not be listed.
	Error string `json:"error,omitempty"`
}

// Match is a tool or a named script, in brief. A script has no namespace.
type Match struct {
	Namespace   string `json:"namespace"`
	Tool        string `json:"tool"`
	Signature   string `json:"signature"`
	Description string `json:"description"`
}

// Script is a named script.
type Script struct {
	Name        string `json:"name"`
	Path        string `json:"path"`
	Description string `json:"description,omitempty"`
}

// Found is what a discovery request found, and which servers it could not look at.
type Found[T any] struct {
	Items    []T         `json:"items"`
	Unlisted []Namespace `json:"unlisted,omitempty"`
}

// Offer is a resource, a resource template or a prompt.
type Offer struct {
	Namespace   string           `json:"namespace"`
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	URI         string           `json:"uri,omitempty"`
	URITemplate string           `json:"uriTemplate,omitempty"`
	MIMEType    string           `json:"mimeType,omitempty"`
	Arguments   []PromptArgument `json:"arguments,omitempty"`
}

// PromptArgument is something that a prompt takes.
type PromptArgument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required,omitempty"`
}

// Line shows the namespace on a line of its own.
func (n Namespace) Line() string {
	switch {
	case n.Error != "":
		return fmt.Sprintf("%s is unavailable: %s\n", n.Name, n.Error)
	case n.Description != "":
		return fmt.Sprintf("%s (%s): %s\n", n.Name, n.Contents(), n.Description)
	}
	return fmt.Sprintf("%s (%s)\n", n.Name, n.Contents())
}

// Contents counts what the namespace has, in words.
func (n Namespace) Contents() string {
	text := counted(n.Tools, "tool")
	if n.Resources > 0 {
		text += ", " + counted(n.Resources, "resource")
	}
	if n.Prompts > 0 {
		text += ", " + counted(n.Prompts, "prompt")
	}
	return text
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Line shows the match on a line of its own.
func (m Match) Line() string {
	if m.Description == "" {
		return m.Signature + "\n"
	}
	return m.Signature + " // " + m.Description + "\n"
}

// UnlistedText has a comment for each server that could not be listed.
func UnlistedText(unlisted []Namespace) string {
	var text strings.Builder
	for _, namespace := range unlisted {
		text.WriteString("// " + namespace.Line())
	}
	return text.String()
}

// MatchesText has a line for each match.
func MatchesText(matches []Match) string {
	var text strings.Builder
	for _, match := range matches {
		text.WriteString(match.Line())
	}
	return text.String()
}
