package oauth

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// NotSent wraps an error after which the request is known not to have run.
type NotSent struct{ error }

func (e NotSent) Unwrap() error { return e.error }

// Send makes a request with the account's token, if it has one. A request that is turned away
// for its token has not run, so it is repeated once with a new one. The caller answers for req
// being addressed to the resource.
func (a *Account) Send(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	ctx := req.Context()
	token, err := a.token(ctx)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, NotSent{err}
	}
	for repeated := false; ; repeated = true {
		attempt := req.Clone(ctx)
		if token != "" {
			attempt.Header.Set("Authorization", "Bearer "+token)
		}
		if repeated && req.GetBody != nil {
			if attempt.Body, err = req.GetBody(); err != nil {
				return nil, NotSent{err}
			}
		}
		resp, err := next.RoundTrip(attempt)
		if err != nil {
			return nil, err
		}
		tooNarrow := resp.StatusCode == http.StatusForbidden && challengeParam(resp.Header, "error") == "insufficient_scope"
		if resp.StatusCode != http.StatusUnauthorized && !tooNarrow {
			return resp, nil
		}
		resp.Body.Close()

		switch {
		case token == "":
			err = &LoginNeeded{Name: a.settings.Name, Reason: "needs a login"}
		case repeated:
			err = &LoginNeeded{Name: a.settings.Name, Reason: "refused a fresh token with " + http.StatusText(resp.StatusCode)}
		case tooNarrow:
			err = a.stepUp(ctx, strings.Fields(challengeParam(resp.Header, "scope")))
		}
		if err == nil {
			token, err = a.renew(ctx, token)
		}
		if err != nil {
			return nil, NotSent{err}
		}
	}
}

// stepUp notes the scopes for the next grant. More access takes a person's consent, where there is a person.
func (a *Account) stepUp(ctx context.Context, needed []string) error {
	if a.settings.ClientCredentials && len(a.settings.Scopes) > 0 {
		return fmt.Errorf("%s needs the scopes %q for this; add them to auth.scopes", a.settings.Name, needed)
	}
	err := a.update(ctx, func(stored *record) error {
		stored.StepUp = union(stored.StepUp, stored.Tokens.Scopes, needed)
		return nil
	})
	if err != nil || a.settings.ClientCredentials {
		return err
	}
	return &LoginNeeded{Name: a.settings.Name, Reason: fmt.Sprintf("needs the scopes %q for this", needed)}
}

// challengeParam reads a parameter of a response's Bearer challenge.
func challengeParam(header http.Header, name string) string {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate"))
	for _, challenge := range challenges {
		if value := challenge.Params[name]; challenge.Scheme == "bearer" && value != "" {
			return value
		}
	}
	return ""
}

func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
