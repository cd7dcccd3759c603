package api

import "time"

// The operations on the tokens of callers that come over TCP.
var (
	TokenCreate = Op[TokenRequest, NewToken]{Method: "POST", Path: "/v1/tokens/create", Summary: "Make a token", Admin: true}
	TokenList   = Op[None, []Token]{Method: "GET", Path: "/v1/tokens", Summary: "List the tokens, without their secrets", Admin: true}
	TokenRevoke = Op[TokenName, []Token]{Method: "POST", Path: "/v1/tokens/revoke", Summary: "Revoke tokens, and end their runs", Admin: true}
)

// What a token may do.
const (
	ScopeRun     = "run"     // all that a user may
	ScopeRead    = "read"    // GET requests, but no admin's
	ScopeMetrics = "metrics" // GET /metrics
	ScopeAdmin   = "admin"
)

// TokenRequest describes a token to make.
type TokenRequest struct {
	Name    string   `json:"name"`
	Scope   string   `json:"scope,omitempty"`
	Groups  []string `json:"groups,omitempty"`
	Allow   []string `json:"allow,omitempty"`   // the only tools that it may call, as globs
	Session string   `json:"session,omitempty"` // the session of all its runs
	Expires Amount   `json:"expires,omitempty"` // from now; 30 days by default
}

// Token describes a token. Its principal is "token:" and its name.
type Token struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Scope   string    `json:"scope"`
	Groups  []string  `json:"groups,omitempty"`
	Allow   []string  `json:"allow,omitempty"`
	Session string    `json:"session,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

// NewToken is the only reply that holds a token's secret.
type NewToken struct {
	Token
	Secret string `json:"token"`
}

// TokenName is a token's ID, or a name, which stands for all tokens of that name.
type TokenName struct {
	Name string `json:"name"`
}
