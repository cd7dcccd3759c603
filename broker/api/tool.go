package api

import "encoding/json"

// Tool is a tool as its server defines it. The schemas keep the server's own bytes.
type Tool struct {
	Name         string          `json:"name"`
	Title        string          `json:"title,omitempty"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  json.RawMessage `json:"annotations,omitempty"`
}

// Listing is what a server offers, as far as it is cached.
type Listing struct {
	Instructions string `json:"instructions,omitempty"`
	Tools        []Tool `json:"tools"`
	// The entries of resources/list, resources/templates/list and prompts/list.
	Resources []json.RawMessage `json:"resources,omitempty"`
	Templates []json.RawMessage `json:"resourceTemplates,omitempty"`
	Prompts   []json.RawMessage `json:"prompts,omitempty"`
}
