// Package outbound makes the HTTP clients through which the broker sends a credential. A client
// adds its credential to requests for one origin, and to no others.
package outbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"unicode"

	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/credentials"
	"mcpx.dev/mcpx/credentials/redact"
)

// Clients makes HTTP clients that share their connections. The zero value uses the host's network.
type Clients struct {
	// OAuth keeps a principal's tokens in Secrets, and tells them to that principal's Redactor.
	Secrets  *credentials.Store
	Redactor func(principal string) *redact.Redactor

	// Lookup, Dial and Proxy stand in for the host's resolver, network and proxy variables.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	Proxy  func(*http.Request) (*url.URL, error)

	renewing       sync.RWMutex
	once           sync.Once
	direct, public *http.Transport
}

const maxRedirects = 10

// Server gives the client for an HTTP server or a REST API. It follows redirects within the
// server's origin only.
func (c *Clients) Server(server *config.Server, principal string) (*http.Client, error) {
	target, err := ParseURL(cmp.Or(server.URL, server.BaseURL))
	if err != nil {
		return nil, fmt.Errorf("server %s: %w", server.Key, err)
	}
	signer := &signer{origin: Origin(target), headers: server.Headers, auth: server.Auth, next: c.Anywhere()}
	if signer.account, err = c.ServerAccount(server, principal); err != nil && isOAuth(server.Auth) {
		return nil, err
	}
	return &http.Client{Transport: signer, CheckRedirect: withinOrigin}, nil
}

// Grant gives the client for a script's fetch. It follows no redirect, and reaches an address
// that is not public only if the grant spells it out.
func (c *Clients) Grant(grant *config.Grant, principal string) (*http.Client, error) {
	target, err := ParseURL(grant.Origin)
	if err != nil {
		return nil, err
	}
	signer := &signer{origin: Origin(target), headers: grant.Headers, auth: grant.Auth, next: c.publicOnly()}
	if isLiteral(target.Hostname()) {
		signer.next = c.Anywhere()
	}
	if isOAuth(grant.Auth) {
		if signer.account, err = c.GrantAccount(grant, principal); err != nil {
			return nil, err
		}
	}
	return &http.Client{
		Transport:     signer,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Redirect is a redirect that was not followed, because it leaves the origin.
type Redirect struct{ To *url.URL }

func (r *Redirect) Error() string {
	return "the server redirects to another origin, " + Origin(r.To)
}

// Hint says what to do about it.
func (r *Redirect) Hint() string { return "if you trust that address, put it in the config" }

func withinOrigin(req *http.Request, via []*http.Request) error {
	if Origin(req.URL) != Origin(via[0].URL) {
		return &Redirect{To: req.URL}
	}
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	return nil
}

// ParseURL reads an absolute http or https URL. Its errors do not quote the URL, which may hold a secret.
func ParseURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return nil, errors.New("the URL is not valid; write it in full, as https://host/path")
	}
	return parsed, nil
}

// Origin gives scheme://host[:port] in lower case, without a default port.
func Origin(u *url.URL) string {
	host := strings.TrimSuffix(strings.Map(lowerASCII, u.Host), ":")
	if u.Scheme == "https" {
		return "https://" + strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + strings.TrimSuffix(host, ":80")
}

// lowerASCII leaves other letters alone: Unicode would turn İ into i, and so one host into another.
func lowerASCII(r rune) rune {
	if r > unicode.MaxASCII {
		return r
	}
	return unicode.ToLower(r)
}
