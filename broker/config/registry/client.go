// Package registry reads an MCP registry's API, and turns what it lists into config entries.
// Anyone can publish there, so all that it says is untrusted.
package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpx.dev/mcpx/broker/api"
)

// Official is the registry that is used unless another is named.
const Official = "https://registry.modelcontextprotocol.io"

const (
	pageSize = 100 // the most that the API gives
	maxPages = 100
	maxReply = 16 << 20
	patience = 30 * time.Second
)

// Client reads the registry at a base URL.
type Client struct{ URL string }

// Server is one version of a published server.
type Server struct {
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Version     string      `json:"version"`
	Packages    []Package   `json:"packages,omitempty"`
	Remotes     []Transport `json:"remotes,omitempty"`
	// Status is the registry's word, not the publisher's: active, deprecated or deleted.
	Status string `json:"status"`
}

// Package is a way to run a server locally.
type Package struct {
	RegistryType     string    `json:"registryType"`
	RegistryBaseURL  string    `json:"registryBaseUrl,omitempty"`
	Identifier       string    `json:"identifier"`
	Version          string    `json:"version,omitempty"`
	Transport        Transport `json:"transport"`
	RuntimeArguments []Input   `json:"runtimeArguments,omitempty"`
	PackageArguments []Input   `json:"packageArguments,omitempty"`
	Environment      []Input   `json:"environmentVariables,omitempty"`
}

// Transport is how a server is spoken to.
type Transport struct {
	Type      string           `json:"type"`
	URL       string           `json:"url,omitempty"`
	Headers   []Input          `json:"headers,omitempty"`
	Variables map[string]Input `json:"variables,omitempty"`
}

// Input is an argument, a variable or a header.
type Input struct {
	Type        string           `json:"type,omitempty"` // of an argument: named or positional
	Name        string           `json:"name,omitempty"`
	ValueHint   string           `json:"valueHint,omitempty"`
	Description string           `json:"description,omitempty"`
	Format      string           `json:"format,omitempty"`
	Value       string           `json:"value,omitempty"`
	Default     string           `json:"default,omitempty"`
	IsRequired  bool             `json:"isRequired,omitempty"`
	IsSecret    bool             `json:"isSecret,omitempty"`
	Variables   map[string]Input `json:"variables,omitempty"`
}

type listed struct {
	Server Server `json:"server"`
	Meta   struct {
		Official struct {
			Status string `json:"status"`
		} `json:"io.modelcontextprotocol.registry/official"`
	} `json:"_meta"`
}

func (l listed) server() Server {
	l.Server.Status = cmp.Or(l.Meta.Official.Status, "active")
	return l.Server
}

// Search gives the latest versions of up to limit servers that match every word. The registry
// matches one piece of a name, so it is asked for the first word; the others may be in the description.
func (c Client) Search(ctx context.Context, words []string, limit int) ([]Server, error) {
	found := []Server{}
	query := url.Values{"version": {"latest"}, "limit": {fmt.Sprint(pageSize)}}
	if len(words) > 0 {
		query.Set("search", words[0])
		words = words[1:]
	}
	for seen := map[string]bool{}; len(seen) < maxPages; {
		var page struct {
			Servers  []listed `json:"servers"`
			Metadata struct {
				NextCursor string `json:"nextCursor"`
			} `json:"metadata"`
		}
		if err := c.get(ctx, "/servers?"+query.Encode(), &page); err != nil {
			return nil, err
		}
		for _, entry := range page.Servers {
			if server := entry.server(); server.Status != "deleted" && server.mentions(words) {
				if found = append(found, server); len(found) == limit {
					return found, nil
				}
			}
		}
		cursor := page.Metadata.NextCursor
		if cursor == "" {
			return found, nil
		} else if seen[cursor] {
			return nil, api.Failf(api.KindUnavailable, "the registry's pages go round in a circle")
		}
		seen[cursor] = true
		query.Set("cursor", cursor)
	}
	return nil, api.Failf(api.KindUsage, "the first word matches over %d pages of servers", maxPages).WithHint("put a rarer word first")
}

func (s Server) mentions(words []string) bool {
	text := strings.ToLower(s.Name + " " + s.Description)
	for _, word := range words {
		if !strings.Contains(text, strings.ToLower(word)) {
			return false
		}
	}
	return true
}

// Get gives the server NAME at its latest version, or NAME@VERSION.
func (c Client) Get(ctx context.Context, name string) (Server, error) {
	name, version, _ := strings.Cut(name, "@")
	var entry listed
	// PathEscape would leave the + of a version's build number.
	path := "/servers/" + url.PathEscape(name) + "/versions/" + strings.ReplaceAll(url.PathEscape(cmp.Or(version, "latest")), "+", "%2B")
	if err := c.get(ctx, path, &entry); err != nil {
		return Server{}, err
	}
	server := entry.server()
	if server.Name != name {
		return Server{}, api.Failf(api.KindUnavailable, "the registry was asked for %q and gave %q", name, server.Name)
	} else if server.Status == "deleted" {
		return Server{}, api.Failf(api.KindUsage, "%s %s was removed from the registry, as is done with malware and spam", name, server.Version)
	}
	return server, nil
}

func (c Client) get(ctx context.Context, path string, reply any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.URL, "/")+"/v0.1"+path, nil)
	if err != nil || req.URL.Host == "" {
		return api.Failf(api.KindUsage, "the registry's address must be a URL, such as %s", Official)
	}
	req.Header.Set("Accept", "application/json")
	resp, err := (&http.Client{Timeout: patience}).Do(req)
	if err != nil {
		return api.AsFailure(fmt.Errorf("cannot reach the registry: %w", err), api.KindUnavailable)
	}
	defer resp.Body.Close()
	body := json.NewDecoder(io.LimitReader(resp.Body, maxReply))
	if resp.StatusCode == http.StatusOK {
		if err := body.Decode(reply); err != nil {
			return api.Failf(api.KindUnavailable, "the answer from %s is not a registry's: %v", req.URL.Host, err)
		}
		return nil
	}
	// The specification has error; the official registry sends problem details.
	var problem struct{ Error, Detail string }
	_ = body.Decode(&problem)
	failure := api.Failf(api.KindUnavailable, "the registry answered %d: %.300s", resp.StatusCode, cmp.Or(problem.Detail, problem.Error, http.StatusText(resp.StatusCode)))
	if resp.StatusCode == http.StatusNotFound {
		failure.Kind, failure.Hint = api.KindUsage, "`mcpx registry search` gives whole names, such as io.github.owner/server"
	}
	return failure
}
