package httpdoor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/credentials/token"
	"mcpx.dev/mcpx/limits"
	"mcpx.dev/mcpx/policy"
)

func init() {
	handle(api.TokenCreate, (*Door).createToken)
	handle(api.TokenList, func(d *Door, _ *Request, _ api.None) ([]api.Token, error) { return describeTokens(d.Tokens.List()) })
	handle(api.TokenRevoke, func(d *Door, _ *Request, in api.TokenName) ([]api.Token, error) {
		revoked, err := d.Tokens.Revoke(in.Name)
		if err == nil && len(revoked) == 0 {
			err = api.Failf(api.KindUsage, "no token has the name or ID %.100q", in.Name).WithHint("mcpx token list shows them")
		}
		return describeTokens(revoked, err)
	})
}

func (d *Door) createToken(_ *Request, in api.TokenRequest) (api.NewToken, error) {
	scopes := []string{api.ScopeRun, api.ScopeRead, api.ScopeMetrics, api.ScopeAdmin}
	lifetime, err := limits.ParseDuration(string(cmp.Or(in.Expires, "30d")))
	if in.Scope = cmp.Or(in.Scope, api.ScopeRun); !slices.Contains(scopes, in.Scope) {
		err = api.Failf(api.KindUsage, "there is no scope %.40q; the scopes are %s", in.Scope, strings.Join(scopes, ", "))
	} else if in.Name == "" || len(in.Name) > 64 || strings.Trim(in.Name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" {
		err = api.Failf(api.KindUsage, "a token's name is up to 64 lower-case letters, digits, dots and dashes")
	} else if err == nil {
		_, err = policy.Alone(call.PolicyFiles(allowOnly(in.Name, in.Allow)), nil)
	}
	if err != nil {
		return api.NewToken{}, api.AsFailure(err, api.KindUsage)
	}
	secret, created, err := d.Tokens.Create(token.Token{
		Name: in.Name, Scope: in.Scope, Groups: in.Groups, Allow: in.Allow, Session: in.Session, Expires: time.Now().Add(lifetime).UTC(),
	})
	return api.NewToken{Token: api.Token(created), Secret: secret}, err
}

func describeTokens(tokens []token.Token, err error) ([]api.Token, error) {
	described := []api.Token{}
	for _, each := range tokens {
		described = append(described, api.Token(each))
	}
	return described, err
}
