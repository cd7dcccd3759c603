package api

import (
	"fmt"
	"strings"
)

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
