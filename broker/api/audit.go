package api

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
