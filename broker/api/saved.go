package api

// RecallRun gives the script of one of the caller's recent runs that succeeded.
var RecallRun = Op[RecallRequest, RecalledScript]{Method: "GET", Path: "/v1/runs/script", Summary: "Get the script of a recent run, with the tools that it used declared"}

// RecallRequest names a run by its ID, or as "last".
type RecallRequest struct {
	Run string `json:"run"`
	// Description becomes the script's opening comment.
	Description string `json:"description,omitempty"`
}

// RecalledScript is a script that is ready to be kept in a file.
type RecalledScript struct {
	Source    string   `json:"source"`
	Extension string   `json:"extension"`
	Needs     []string `json:"needs"`           // as its mcpx:allow line has them
	Flags     []string `json:"flags,omitempty"` // that it was run with, and cannot do without
}
