package outbound

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream"
	"mcpx.dev/mcpx/credentials/oauth"
)

// ServerAccount gives a principal's OAuth account with a server, or says why there is none.
// An MCP server with no credential in the config has one, in case it asks for a login.
func (c *Clients) ServerAccount(server *config.Server, principal string) (*oauth.Account, error) {
	switch {
	case !isOAuth(server.Auth) && (server.URL == "" || server.Auth != nil || hasAuthorization(server)):
		return nil, fmt.Errorf(`%s does not use OAuth, which takes a url and no other credential, or "auth": {"type": "oauth"}`, server.Key)
	case server.URL == "" && server.BaseURL == "":
		return nil, fmt.Errorf(`%s needs a "baseUrl" to use OAuth`, server.Key)
	case server.Pool.Scope == "host":
		return nil, fmt.Errorf("%s has the scope host, but an OAuth login belongs to one principal; use another scope", server.Key)
	}
	settings := oauth.Settings{Name: server.Key, Resource: cmp.Or(server.URL, server.BaseURL), MCP: server.URL != ""}
	return c.account(principal, server.Auth, settings)
}

// GrantAccount gives a principal's OAuth account with a granted origin, or says why there is none.
func (c *Clients) GrantAccount(grant *config.Grant, principal string) (*oauth.Account, error) {
	if !isOAuth(grant.Auth) {
		return nil, fmt.Errorf(`%s does not use OAuth; its grant would need "auth": {"type": "oauth"}`, grant.Origin)
	}
	return c.account(principal, grant.Auth, oauth.Settings{Name: grant.Origin, Resource: grant.Origin})
}

func (c *Clients) account(principal string, auth *config.Auth, settings oauth.Settings) (*oauth.Account, error) {
	resource, err := ParseURL(settings.Resource)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings.Name, err)
	}
	if c.Secrets == nil {
		return nil, errors.New("OAuth needs a secret store")
	}
	if auth != nil {
		settings.ClientID, settings.ClientSecret = auth.ClientID, auth.ClientSecret
		settings.ClientMetadataURL, settings.Scopes = auth.ClientMetadataURL, auth.Scopes
		settings.ClientCredentials = auth.Grant == "client_credentials"
	}
	settings.Transport, settings.Renewing = c.Besides(resource), c.renewing.RLocker()
	return oauth.NewAccount(c.Secrets, c.Redactor(principal), principal, settings), nil
}

// Besides gives the transport for the addresses that a resource names: a public one cannot send
// the broker to a private one.
func (c *Clients) Besides(resource *url.URL) http.RoundTripper {
	anywhere, public := c.Anywhere(), c.publicOnly()
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Del("Referer") // after a redirect it is the URL before, which may hold a secret
		if addresses, _ := c.Lookup(req.Context(), resource.Hostname()); checkPublic("", addresses) != nil {
			return anywhere.RoundTrip(req)
		}
		return public.RoundTrip(req)
	})
}

func isOAuth(auth *config.Auth) bool { return auth != nil && auth.Type == "oauth" }

func hasAuthorization(server *config.Server) bool {
	for name := range server.Headers {
		if http.CanonicalHeaderKey(name) == "Authorization" {
			return true
		}
	}
	address, err := url.Parse(server.URL)
	return err == nil && address.User != nil
}

func (s *signer) send(signed *http.Request) (*http.Response, error) {
	if s.account == nil {
		return s.next.RoundTrip(signed)
	}
	resp, err := s.account.Send(signed, s.next)
	if _, notSent := errors.AsType[oauth.NotSent](err); notSent {
		if led := signed.Response; led != nil && led.StatusCode < http.StatusTemporaryRedirect {
			return nil, &upstream.Error{Outcome: upstream.Answered, Err: err} // the request that led here may have run
		}
		return nil, &upstream.Error{Outcome: upstream.NotSent, Err: err}
	}
	return resp, err
}
