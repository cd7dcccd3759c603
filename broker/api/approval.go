package api

import (
	"encoding/json"
	"time"
)

// The operations on parked calls.
var (
	ApprovalList   = Op[None, []Approval]{Method: "GET", Path: "/v1/approvals", Summary: "List the parked calls that you made or may answer for"}
	ApprovalWatch  = Stream[None, Approval]{Method: "GET", Path: "/v1/approvals/watch", Summary: "List them, and then each new one"}
	ApprovalAnswer = Op[ApprovalReply, Approval]{Method: "POST", Path: "/v1/approvals/answer", Summary: "Approve or deny a parked call"}
)

// ApprovalReply answers the Approval with an ID.
type ApprovalReply struct {
	ID string `json:"id"`
	Answer
}

// Approval is a call that is parked until someone agrees to it.
type Approval struct {
	ID      string          `json:"id"`
	RunID   string          `json:"runId"`
	Caller  Caller          `json:"caller"`
	Server  string          `json:"server"`
	Tool    string          `json:"tool"`
	Args    json.RawMessage `json:"args"`    // exactly what the server will receive
	Waiting []Question      `json:"waiting"` // each must be agreed to
	Expires time.Time       `json:"expires"`
}

// Question is one rule's reason to ask.
type Question struct {
	Rule      string   `json:"rule,omitempty"`
	File      string   `json:"file,omitempty"`
	Line      int      `json:"line,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	Approvers []string `json:"approvers,omitempty"` // none: the caller answers
}

// Answer settles an Approval, as far as the one who gives it may.
type Answer struct {
	Approve bool   `json:"approve"`
	ForRun  bool   `json:"forRun,omitempty"` // also the run's other calls of this tool, under the same rules
	Reason  string `json:"reason,omitempty"`
}
