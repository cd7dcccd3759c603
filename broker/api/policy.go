package api

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The operations on policy and locks. None of them calls a tool or changes anything.
var (
	PolicyCheck   = Op[PolicyChoice, PolicyReport]{Method: "POST", Path: "/v1/policy/check", Summary: "Load a policy and review it against the tools"}
	PolicyExplain = Op[ExplainRequest, Explanation]{Method: "POST", Path: "/v1/policy/explain", Summary: "Say what policy would decide for a call"}
	PolicyTest    = Op[PolicyTestRequest, []CaseOutcome]{Method: "POST", Path: "/v1/policy/test", Summary: "Run a file of cases against a policy"}
	Lock          = Op[LockRequest, LockReply]{Method: "POST", Path: "/v1/lock", Summary: "Compare the servers' tools with a lock file, and give the file that pins them"}
)

// PolicyChoice picks the policy in force, or else some files on their own.
type PolicyChoice struct {
	Narrowing
	// Alone are files to be read as an admin's, with no other layer.
	Alone []PolicyFile `json:"alone,omitempty"`
}

// PolicyInForce is all that went into a policy.
type PolicyInForce struct {
	Hash    string            `json:"hash"`
	Sources []PolicySource    `json:"sources"` // from the top
	Vars    map[string]string `json:"vars,omitempty"`
	Locks   []string          `json:"locks,omitempty"`
}

// PolicySource is one file of a policy, or one list of patterns.
type PolicySource struct {
	Layer string `json:"layer"`
	Name  string `json:"name"`
	Data  []byte `json:"data,omitempty"` // only in a run's evidence
}

// PolicyReport describes a policy that loads.
type PolicyReport struct {
	PolicyInForce
	Ceilings map[string]string `json:"ceilings"`
	Warnings []string          `json:"warnings"`
	Notes    []string          `json:"notes,omitempty"`
}

// ExplainRequest describes a call that is not to be made.
type ExplainRequest struct {
	Narrowing
	Tool   string          `json:"tool"`
	Args   json.RawMessage `json:"args,omitempty"`
	Labels []string        `json:"labels,omitempty"` // beside the session's own
}

// Explanation is what policy would decide, and what each layer would alone.
type Explanation struct {
	Tool string `json:"tool"` // as rules match it
	Verdict
	Asks   []Question     `json:"asks,omitempty"`
	Labels []string       `json:"labels,omitempty"` // that the call would attach
	Layers []LayerVerdict `json:"layers"`
	Notes  []string       `json:"notes,omitempty"`
}

// Verdict is an effect, with the rule that it comes from, if any does.
type Verdict struct {
	Effect string `json:"effect"`
	Question
}

// LayerVerdict is one layer's part in an Explanation.
type LayerVerdict struct {
	Layer string   `json:"layer"`
	Files []string `json:"files"`
	Verdict
}

// Text names a rule, and gives its reason and approvers.
func (q Question) Text() string {
	if q.Rule == "" {
		return "no rule matches"
	}
	text := strings.TrimSuffix(fmt.Sprintf("rule %s (%s)", q.Rule, strings.TrimSuffix(fmt.Sprintf("%s:%d", q.File, q.Line), ":0")), " ()")
	if len(q.Approvers) > 0 {
		text += ", for " + strings.Join(q.Approvers, " or ")
	}
	return strings.TrimSuffix(text+": "+q.Reason, ": ")
}

// PolicyTestRequest holds a policy to a file of cases.
type PolicyTestRequest struct {
	PolicyChoice
	Cases PolicyFile `json:"cases"`
}

// CaseOutcome is how one case went.
type CaseOutcome struct {
	Name    string `json:"name"`
	Place   string `json:"place"`
	Failure string `json:"failure,omitempty"`
}

// LockRequest gives the lock file as it stands, if there is one.
type LockRequest struct {
	Current []byte   `json:"current,omitempty"`
	NS      []string `json:"ns,omitempty"` // only these servers
}

// LockReply says how the servers depart from a lock file.
type LockReply struct {
	Tools   int          `json:"tools"` // how many the servers have
	Changes []LockChange `json:"changes"`
	File    []byte       `json:"file,omitempty"` // the lock with those changes accepted
}

// LockChange is how one tool departs from its pin.
type LockChange struct {
	Tool   string      `json:"tool"`
	Kind   string      `json:"kind"` // added, removed or changed
	Fields []LockField `json:"fields,omitempty"`
}

// LockField is one part of a definition that changed. Was and Now are JSON, or empty where it is absent.
type LockField struct {
	Path string `json:"path"`
	Was  string `json:"was,omitempty"`
	Now  string `json:"now,omitempty"`
}
