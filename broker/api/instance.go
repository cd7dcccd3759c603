package api

import "time"

// Instance is one running copy of a server, and who holds it.
type Instance struct {
	Server    string    `json:"server"`
	Principal string    `json:"principal,omitempty"` // empty when every principal shares it
	Scope     string    `json:"scope,omitempty"`     // empty for a spare, which nobody holds yet
	Holder    string    `json:"holder,omitempty"`    // the session, directory, process or run that Scope names
	State     string    `json:"state"`               // starting, spare, busy, held, idle or stopping
	PID       int       `json:"pid,omitempty"`
	Runs      int       `json:"runs"`
	Calls     int64     `json:"calls"`
	Started   time.Time `json:"started"`
	LastUsed  time.Time `json:"lastUsed"`
}
