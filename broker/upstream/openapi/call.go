package openapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpx.dev/mcpx/broker/upstream/adapt"
	"mcpx.dev/mcpx/broker/upstream/outbound"
)

// endpoint is where an API's requests go.
type endpoint struct {
	base   *url.URL
	client *http.Client
}

func (op *operation) call(ctx context.Context, args adapt.Arguments, limit int64) ([]byte, error) {
	req, err := op.request(ctx, args)
	if err != nil {
		return nil, adapt.Invalid(err)
	}
	resp, err := outbound.Send(op.client, req, limit)
	if err != nil {
		return nil, err
	}
	return result(resp).JSON()
}

func (op *operation) request(ctx context.Context, args adapt.Arguments) (*http.Request, error) {
	// Some descriptions put a query, or a fragment that tells operations apart, in the path.
	path, _, _ := strings.Cut(op.path, "#")
	path, fixedQuery, _ := strings.Cut(path, "?")
	query, cookies, header := []string{op.base.RawQuery, fixedQuery}, []string{}, http.Header{}
	for _, p := range op.parameters {
		value := args[p.argument]
		if value == nil || value.Kind() == 'n' {
			if p.required {
				return nil, fmt.Errorf("%s is required", p.argument)
			}
			continue
		}
		text, err := p.serialise(value)
		switch {
		case err != nil:
		case p.in == "query":
			query, err = append(query, text), op.checkMembers(p, value, op.base.RawQuery+"&"+fixedQuery)
		case p.in == "cookie":
			cookies, err = append(cookies, text), op.checkMembers(p, value, "")
		case p.in == "header":
			_, err = outbound.CheckHeader(p.name, text)
			header.Set(p.name, text)
		case strings.Trim(strings.ReplaceAll(text, "%2F", ""), " ") == "":
			err = errors.New("it is part of the path, and cannot be empty")
		default:
			path = strings.ReplaceAll(path, "{"+p.name+"}", text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.argument, err)
		}
	}
	if cookie := join(cookies, "; "); cookie != "" {
		header.Set("Cookie", cookie)
	}
	if op.accept != "" {
		header.Set("Accept", op.accept)
	}
	target, err := op.target(path, join(query, "&"))
	if err != nil {
		return nil, err
	}
	var data []byte
	if value := args[bodyArgument]; op.body != nil && value != nil {
		var contentType string
		if data, contentType, err = op.body.encode(value); err != nil {
			return nil, fmt.Errorf("%s: %w", bodyArgument, err)
		}
		header.Set("Content-Type", contentType)
	} else if op.body != nil && op.body.required {
		return nil, fmt.Errorf("%s is required", bodyArgument)
	}
	req, err := http.NewRequestWithContext(ctx, op.method, target, bytes.NewReader(data))
	if err != nil {
		return nil, errors.New("they do not make a valid URL")
	}
	req.Header = header
	return req, nil
}

// checkMembers keeps an object from setting another parameter, which policy would not have seen.
func (op *operation) checkMembers(p parameter, value jsontext.Value, fixedQuery string) error {
	if !p.spreads(value) {
		return nil
	}
	fixed, _ := url.ParseQuery(fixedQuery)
	for _, m := range members(value) {
		if fixed.Has(m.key) || m.key != p.name && slices.ContainsFunc(op.parameters, func(other parameter) bool {
			return other.in == p.in && strings.EqualFold(other.name, m.key)
		}) {
			return fmt.Errorf("its member %.80q would set another parameter", m.key)
		}
	}
	return nil
}

// target puts an escaped path under the base URL. Only the path and query of the base ever change.
func (op *operation) target(path, query string) (string, error) {
	if strings.Contains(path, "{") {
		return "", fmt.Errorf("the description has no parameter for a part of %s", op.path)
	}
	target := *op.base
	// url.URL would silently spell the whole path anew, slashes in values too, if the description's part needed escaping.
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if decoded, _ := url.PathUnescape(segment); (&url.URL{Path: decoded, RawPath: segment}).EscapedPath() != segment {
			segments[i] = url.PathEscape(decoded)
		}
	}
	target.RawPath = strings.TrimSuffix(target.EscapedPath(), "/") + strings.Join(segments, "/")
	target.Path, _ = url.PathUnescape(target.RawPath)
	target.RawQuery, target.Fragment = query, ""
	return target.String(), outbound.CheckPath(target.Path)
}

func join(parts []string, separator string) (joined string) {
	for _, part := range parts {
		if joined != "" && part != "" {
			joined += separator
		}
		joined += part
	}
	return joined
}

func result(resp *outbound.Response) adapt.Result {
	contentType := resp.Header.Get("Content-Type")
	r := adapt.Result{
		Content: adapt.Content(resp.Body, contentType),
		Meta:    map[string]any{"dev.mcpx/http": map[string]any{"status": resp.Status, "headers": resp.Headers()}},
	}
	status := fmt.Sprintf("HTTP %d %s", resp.Status, http.StatusText(resp.Status))
	value := jsontext.Value(resp.Body)
	switch location := resp.Header.Get("Location"); {
	case resp.Status >= 400:
		r.IsError, r.Content = true, adapt.Content(bytes.ToValidUTF8(fmt.Appendf(nil, "%s: %s", status, resp.Body), []byte("\uFFFD")), "")
		if value.Kind() == '{' && value.IsValid() {
			r.Structured = value
		}
	case resp.Status >= 300 && location != "":
		r.IsError, r.Content = true, adapt.Content(fmt.Appendf(nil, "%s: the API redirects to %s, which only fetch can follow", status, location), "")
	case isJSON(contentType) && value.Kind() != '{' && value.Kind() != '[' && value.IsValid():
		r.Structured = value // as text, only objects and arrays would be parsed
	}
	return r
}
