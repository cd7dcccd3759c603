package api

import "time"

// The operations on sessions and on the servers that they hold.
var (
	ListSessions   = Op[None, []Session]{Method: "GET", Path: "/v1/sessions", Summary: "List your sessions that hold a server, a run or a connection"}
	ReleaseSession = Op[SessionName, Ended]{Method: "POST", Path: "/v1/session/release", Summary: "End a session's servers and delete its state"}
	// HoldSession sends one item once the request's session is held, and lasts until the client hangs up.
	HoldSession = Stream[Hold, SessionName]{Method: "GET", Path: "/v1/session/hold", Summary: "Keep a session's servers from expiring while connected"}
	Restart     = Op[ServerNames, Ended]{Method: "POST", Path: "/v1/restart", Summary: "End servers, so that their next call starts them afresh", Admin: true}
	Refresh     = Op[ServerNames, []Namespace]{Method: "POST", Path: "/v1/refresh", Summary: "Ask servers again what they offer"}
)

// Session is a session that is in use.
type Session struct {
	Name      string    `json:"name"`
	Servers   []string  `json:"servers"`
	Runs      int       `json:"runs"`
	Connected bool      `json:"connected"`
	LastUsed  time.Time `json:"lastUsed"`
}

// SessionName names a session. In a request, empty means the request's own.
type SessionName struct {
	Session string `json:"session,omitempty"`
}

// Hold is a request to hold a session.
type Hold struct {
	Release bool `json:"release,omitempty"` // release the session when the connection ends, however it does
}

// ServerNames are keys or namespaces. None means every server.
type ServerNames struct {
	Servers []string `json:"servers,omitempty"`
}

// Ended names the server of each instance that was ended.
type Ended struct {
	Servers []string `json:"servers"`
}
