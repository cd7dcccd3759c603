// Package fetch makes the HTTP requests of scripts, to origins that the config grants.
package fetch

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream/outbound"
)

// Arguments are what a script sends.
type Arguments struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	// Base64 says that Body is encoded, as bytes that are not UTF-8 must be.
	Base64 bool `json:"base64"`
}

// Request is a fetch in its one normal form. Its JSON is what policy judges, and Do sends just that.
type Request struct {
	Arguments
	Origin string              `json:"origin"`
	Host   string              `json:"host"` // without the port
	Path   string              `json:"path"` // decoded
	Query  map[string][]string `json:"query"`

	grant *config.Grant
	body  []byte
}

// Parse normalises a script's arguments and finds their grant. Its errors are *api.Failure;
// an origin that has no grant is of kind denied.
func Parse(grants map[string]*config.Grant, args []byte) (*Request, error) {
	var r Request
	if err := json.Unmarshal(args, &r.Arguments, json.RejectUnknownMembers(true)); err != nil {
		return nil, api.Failf(api.KindTool, "fetch takes {url, method, headers, body}: %v", err)
	}
	for _, normalise := range []func() error{r.normaliseURL, r.normaliseMethod, r.normaliseHeaders, r.normaliseBody} {
		if err := normalise(); err != nil {
			return nil, api.Failf(api.KindTool, "fetch: %v", err)
		}
	}
	if r.grant = grants[r.Origin]; r.grant == nil {
		granted := cmp.Or(strings.Join(slices.Sorted(maps.Keys(grants)), ", "), "none")
		return nil, api.Failf(api.KindDenied, "fetch: the config does not grant %s", r.Origin).
			WithHint(`use a tool, or ask the user to add "fetch": {%q: {}} to the config (granted now: %s)`, r.Origin, granted)
	}
	if r.grant.Unusable != nil {
		return nil, api.AsFailure(fmt.Errorf("fetch from %s: %w", r.Origin, r.grant.Unusable), api.KindTool)
	}
	return &r, nil
}

// JSON gives the arguments for policy and the audit log.
func (r *Request) JSON() ([]byte, error) {
	return json.Marshal(r, json.Deterministic(true))
}

func (r *Request) normaliseURL() error {
	target, err := outbound.ParseURL(r.URL)
	if err != nil {
		return err
	}
	if target.User != nil {
		return fmt.Errorf("a URL may not hold a user or password; the config's auth supplies them")
	}
	target = target.ResolveReference(target) // removes dot segments
	// What is left would be read one way by policy and, by some servers, another.
	if err := outbound.CheckPath(target.Path); err != nil {
		return err
	}
	r.Origin, r.Host, r.Path = outbound.Origin(target), strings.ToLower(target.Hostname()), cmp.Or(target.Path, "/")
	r.URL = r.Origin + cmp.Or(target.EscapedPath(), "/")
	r.Query = map[string][]string{}
	if target.RawQuery == "" {
		return nil
	}
	query := strings.ReplaceAll(target.RawQuery, " ", "%20")
	r.URL += "?" + query
	if r.Query, err = url.ParseQuery(strings.ReplaceAll(query, ";", "%3B")); err != nil {
		return fmt.Errorf("the query is not valid (%w); build it with URLSearchParams", err)
	}
	return nil
}

func (r *Request) normaliseMethod() error {
	r.Method = strings.ToUpper(cmp.Or(r.Method, http.MethodGet))
	if !httpguts.ValidHeaderFieldName(r.Method) || slices.Contains([]string{"CONNECT", "TRACE", "TRACK"}, r.Method) {
		return fmt.Errorf("the method %q is not allowed", r.Method)
	}
	return nil
}

func (r *Request) normaliseHeaders() error {
	headers := make(map[string]string, len(r.Headers))
	for name, value := range r.Headers {
		name = strings.ToLower(name)
		if _, repeated := headers[name]; repeated {
			return fmt.Errorf("the header %s is given twice", name)
		}
		managed, err := outbound.CheckHeader(name, value)
		if err != nil {
			return err
		}
		if !managed {
			headers[name] = strings.TrimSpace(value)
		}
	}
	r.Headers = headers
	return nil
}

// normaliseBody leaves only bytes that are not text in base64, so that encoding hides nothing from policy.
func (r *Request) normaliseBody() (err error) {
	if r.Body != "" && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		return fmt.Errorf("a %s request cannot have a body", r.Method)
	}
	if !r.Base64 {
		r.body = []byte(r.Body)
		return nil
	}
	if r.body, err = base64.StdEncoding.DecodeString(r.Body); err != nil {
		return fmt.Errorf("the body is not base64: %w", err)
	}
	if utf8.Valid(r.body) {
		r.Body, r.Base64 = string(r.body), false
	}
	return nil
}
