package outbound

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/credentials/oauth"
)

// signer adds a credential to a copy of each request for its origin. The http.Client above it
// sees only the original, so its errors, redirects and Referer headers cannot carry the credential.
type signer struct {
	origin  string
	headers map[string]string
	auth    *config.Auth
	account *oauth.Account // nil without OAuth
	next    http.RoundTripper
}

func (s *signer) RoundTrip(req *http.Request) (*http.Response, error) {
	if Origin(req.URL) != s.origin {
		return s.next.RoundTrip(req)
	}
	signed := req.Clone(req.Context())
	if signed.Header.Get("User-Agent") == "" {
		signed.Header.Set("User-Agent", "mcpx")
	}
	for name, value := range s.headers {
		signed.Header.Set(name, value)
	}
	if err := sign(signed, s.auth); err != nil {
		closeBody(req)
		return nil, err
	}
	resp, err := s.send(signed)
	if err != nil {
		return nil, err
	}
	resp.Request = req
	if s.auth != nil && s.auth.Type == "query" {
		// A redirect often repeats the query, and the next request is signed anew.
		if location, err := url.Parse(resp.Header.Get("Location")); err == nil && location.RawQuery != "" {
			location.RawQuery = strings.Join(pairsWithout(location.RawQuery, s.auth.Name), "&")
			resp.Header.Set("Location", location.String())
		}
	}
	return resp, nil
}

func sign(req *http.Request, auth *config.Auth) error {
	if auth == nil {
		return nil
	}
	switch auth.Type {
	case "bearer":
		req.Header.Set("Authorization", "Bearer "+auth.Token)
	case "basic":
		req.SetBasicAuth(auth.Username, auth.Password)
	case "header":
		req.Header.Set(auth.Name, auth.Value)
	case "query":
		own := url.Values{auth.Name: {auth.Value}}.Encode()
		req.URL.RawQuery = strings.Join(append(pairsWithout(req.URL.RawQuery, auth.Name), own), "&")
	case "none", "oauth":
	default:
		return fmt.Errorf("auth of type %q does not apply to HTTP; use bearer, basic, header, query or oauth", auth.Type)
	}
	return nil
}

// pairsWithout splits a query and drops one name. The other pairs keep their order and spelling.
func pairsWithout(query, name string) []string {
	if query == "" {
		return nil
	}
	return slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key)
		return strings.EqualFold(key, name)
	})
}

// closeBody keeps a RoundTripper's duty to a request that it does not send.
func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}
