package api

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Result is all that is known of a finished run. A script cannot forge Calls or Usage.
type Result struct {
	OK        bool              `json:"ok"`
	RunID     string            `json:"runId"`
	ExitCode  int               `json:"exitCode"`
	Result    json.RawMessage   `json:"result"`
	Stdout    string            `json:"stdout"`
	Stderr    string            `json:"stderr"`
	Emits     []json.RawMessage `json:"emits"`
	Logs      []Log             `json:"logs"`
	Artifacts []Artifact        `json:"artifacts"`
	Calls     []Receipt         `json:"calls"`
	Notices   []string          `json:"notices"`
	Usage     Usage             `json:"usage"`

	Runtime    string `json:"runtime,omitempty"`
	Backend    string `json:"backend,omitempty"`
	DurationMs int64  `json:"durationMs"`
	TimedOut   bool   `json:"timedOut"`
	AuditHead  string `json:"auditHead,omitempty"`
	// Labels are those that policy has put on the run's session.
	Labels []string `json:"labels,omitempty"`

	Policy *PolicyInForce `json:"policy,omitempty"` // with Options.Evidence

	Error   string   `json:"error,omitempty"`
	Failure *Failure `json:"failure,omitempty"`

	// Returned is false when the script gave no value, and Result is at most its stdout parsed.
	Returned bool `json:"returned"`
}

// NewResult starts a Result whose lists are empty rather than null.
func NewResult(runID string) *Result {
	return &Result{
		OK: true, RunID: runID, Result: json.RawMessage("null"),
		Emits: []json.RawMessage{}, Logs: []Log{}, Artifacts: []Artifact{}, Calls: []Receipt{}, Notices: []string{},
	}
}

// Fail records why the run failed, and returns r.
func (r *Result) Fail(f *Failure) *Result {
	r.OK, r.Failure, r.Error, r.ExitCode = false, f, f.Message, f.ExitCode()
	r.TimedOut = r.ExitCode == ExitTimeout
	return r
}

// Line gives a script's value as a line of text: a string as it is, anything else as JSON.
func Line(value json.RawMessage) string {
	text := string(value)
	if strings.HasPrefix(text, `"`) {
		_ = json.Unmarshal(value, &text) // it has been checked
	}
	return strings.TrimSuffix(text, "\n") + "\n"
}

// Log is one line of a script's log.
type Log struct {
	Level   string          `json:"level,omitempty"`
	Message string          `json:"message,omitempty"`
	Attrs   json.RawMessage `json:"attrs,omitempty"`
}

// Receipt is one call that a run made or tried.
type Receipt struct {
	Server     string     `json:"server"`
	Tool       string     `json:"tool"`
	Status     CallStatus `json:"status"`
	DurationMs int64      `json:"durationMs"`
}

// SummarizeCalls lists receipts on one line, folding repeats, so that a retry can skip what has been done.
func SummarizeCalls(receipts []Receipt) string {
	const most = 20
	var order []string
	counts := map[string]int{}
	for _, receipt := range receipts {
		entry := fmt.Sprintf("%s %s", strings.TrimPrefix(receipt.Server+"."+receipt.Tool, "."), receipt.Status)
		if counts[entry]++; counts[entry] == 1 {
			order = append(order, entry)
		}
	}
	for i, entry := range order {
		if counts[entry] > 1 {
			order[i] = fmt.Sprintf("%s (%d times)", entry, counts[entry])
		}
	}
	if len(order) > most {
		order = append(order[:most], fmt.Sprintf("and %d more", len(order)-most))
	}
	return strings.Join(order, ", ")
}

// CallStatus says how far a call got.
type CallStatus string

// The statuses of a call.
const (
	CallOK      CallStatus = "ok"
	CallError   CallStatus = "error"
	CallDenied  CallStatus = "denied"
	CallUnknown CallStatus = "unknown" // sent, and no answer came
)

// Usage is what a run used of its limits.
type Usage struct {
	CPUMs       int64 `json:"cpuMs"`
	MemoryBytes int64 `json:"memoryBytes"`
	Calls       int64 `json:"calls"`
	OutputBytes int64 `json:"outputBytes"`
}

// FrameType says which fields of a Frame are set.
type FrameType string

// The frames of every streamed run, in order; log, emit, stdout and artifact are mixed.
const (
	FrameStart    FrameType = "start"    // RunID
	FrameLog      FrameType = "log"      // Log; a script's stderr has the level "stderr"
	FrameEmit     FrameType = "emit"     // Value
	FrameStdout   FrameType = "stdout"   // Text
	FrameArtifact FrameType = "artifact" // Artifact
	FrameResult   FrameType = "result"   // Value, if the script gave one
	FrameError    FrameType = "error"    // Failure
	FrameEnd      FrameType = "end"      // ExitCode and Run
)

// The frames that are sent only when Options.Interactive lists them.
const (
	FrameStarting FrameType = "starting" // Text names a server that a call is waiting for; empty when it no longer is
	FrameProgress FrameType = "progress" // Progress
	FrameNotice   FrameType = "notice"   // Text; the Result has it too
	// Each of these has an Inquiry, and waits for AnswerInquiry.
	FrameApproval FrameType = "approval" // an Approval, and an Answer
	FrameElicit   FrameType = "elicit"   // MCP's params and result
	FrameSample   FrameType = "sample"   // likewise
)

// Frame is one event of a streamed run.
type Frame struct {
	Type  FrameType `json:"type"`
	RunID string    `json:"runId,omitempty"`
	Text  string    `json:"text,omitempty"`
	*Log
	Value    json.RawMessage `json:"value,omitempty"`
	Artifact *Artifact       `json:"artifact,omitempty"`
	Progress *Progress       `json:"progress,omitempty"`
	Inquiry  *Inquiry        `json:"inquiry,omitempty"`
	Failure  *Failure        `json:"failure,omitempty"`
	ExitCode *int            `json:"exitCode,omitempty"`
	Run      *Result         `json:"run,omitempty"`
}

// Progress is a server's report on a call.
type Progress struct {
	Server   string  `json:"server"`
	Progress float64 `json:"progress"`
	Total    float64 `json:"total,omitempty"`
	Message  string  `json:"message,omitempty"`
}

// Inquiry parks a call until its caller answers.
type Inquiry struct {
	ID     string          `json:"id"`
	Server string          `json:"server"`
	Params json.RawMessage `json:"params"`
}
