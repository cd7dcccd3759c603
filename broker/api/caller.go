package api

import (
	"slices"
	"strings"
)

// Origin is where a command was run. A personal broker finds config and policy from it,
// and resolves references in its environment.
type Origin struct {
	Dir    string   `json:"dir"`
	Config string   `json:"config,omitempty"` // absolute; from --config or MCPX_CONFIG
	Env    []string `json:"env"`
	PID    int      `json:"pid,omitempty"` // the command's parent, for the pid scope
}

// Lookup reads a variable of the command's environment.
func (o Origin) Lookup(name string) (string, bool) {
	for _, pair := range slices.Backward(o.Env) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// Caller is who a request comes from. Principal, User and Groups come from the socket or
// a token, never from what was sent.
type Caller struct {
	Principal string   `json:"principal"` // the security boundary, as "uid:1000"
	User      string   `json:"user"`
	Groups    []string `json:"groups,omitempty"`
	Session   string   `json:"session,omitempty"` // empty: the run alone
	Parent    string   `json:"parent,omitempty"`  // the session's parent
}
