package api

import "time"

// The operations on the broker itself.
var (
	Health = Op[None, HealthReply]{Method: "GET", Path: "/v1/health", Summary: "Say that the broker is up"}
	Status = Op[None, StatusReply]{Method: "GET", Path: "/v1/status", Summary: "Show the broker, and the caller's runs and instances"}
	Stop   = Op[None, None]{Method: "POST", Path: "/v1/stop", Summary: "Stop the broker; the reply ends when it has gone", Admin: true}
	Drain  = Op[None, None]{Method: "POST", Path: "/v1/drain", Summary: "Finish the runs, then start the broker afresh on the same sockets", Admin: true}
)

// HealthReply comes from any broker that is up.
type HealthReply struct {
	OK      bool   `json:"ok"`
	Version string `json:"version"`
}

// StatusReply describes a broker to one caller.
type StatusReply struct {
	Running   bool        `json:"running"`
	System    bool        `json:"system,omitempty"`
	PID       int         `json:"pid,omitempty"`
	Version   string      `json:"version,omitempty"`
	Socket    string      `json:"socket,omitempty"`
	Started   time.Time   `json:"started,omitzero"`
	Warm      int         `json:"warm"` // containers waiting for a script
	Queued    int         `json:"queued"`
	Approvals []Approval  `json:"approvals,omitempty"`
	Runs      []ActiveRun `json:"runs"`
	Instances []Instance  `json:"instances"`
}

// ActiveRun is a run that has not ended.
type ActiveRun struct {
	ID      string    `json:"id"`
	Caller  Caller    `json:"caller"`
	Started time.Time `json:"started"`
	Calls   int64     `json:"calls"`
}
