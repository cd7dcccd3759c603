package api

import (
	"encoding/json"
	"time"
)

// The operations on the audit log.
var (
	AuditLog    = Stream[AuditQuery, json.RawMessage]{Method: "GET", Path: "/v1/audit", Summary: "Read your audit records, or as an admin everyone's"}
	AuditVerify = Op[AuditCheck, AuditReport]{Method: "GET", Path: "/v1/audit/verify", Summary: "Verify the audit log's hash chains", Admin: true}
)

// AuditQuery picks records. A zero field picks all.
type AuditQuery struct {
	Principal string    `json:"principal,omitempty"`
	User      string    `json:"user,omitempty"`
	Session   string    `json:"session,omitempty"`
	Run       string    `json:"run,omitempty"`
	Type      string    `json:"type,omitempty"`
	Status    string    `json:"status,omitempty"`
	Rule      string    `json:"rule,omitempty"`
	Tool      string    `json:"tool,omitempty"` // a pattern over server.tool
	Since     time.Time `json:"since,omitzero"`
	Until     time.Time `json:"until,omitzero"`
	Last      int       `json:"last,omitempty"` // only so many, from the end
}

// AuditCheck says what to hold the audit log to.
type AuditCheck struct {
	// Heads are results' auditHeads. Finding one shows that nothing up to it was cut off or rewritten.
	Heads []string `json:"head,omitempty"`
	// Pruned allows a chain's oldest files to be missing.
	Pruned bool `json:"pruned,omitempty"`
}

// AuditReport is what verifying the audit log found.
type AuditReport struct {
	OK     bool         `json:"ok"`
	Chains []AuditChain `json:"chains"`
	Faults []string     `json:"faults,omitempty"` // the first in each file
}

// AuditChain sums up the records of one chain that verified.
type AuditChain struct {
	Name    string `json:"name"`
	Records uint64 `json:"records"`
	Head    string `json:"head,omitempty"`
	Repairs int    `json:"repairs,omitempty"` // torn last lines that a broker dropped when it started
}
