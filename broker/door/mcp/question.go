package mcpdoor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/client"
)

// question is an inquiry of a run, as a request to the client.
type question struct {
	run   *run
	frame api.Frame
	input mcp.InputRequest
}

// ask puts a run's inquiry to the client. In the stateless protocol that takes a reply, which it gives.
func (r *request) ask(run *run, frame api.Frame) *mcp.CallToolResult {
	q := &question{run: run, frame: frame}
	var err error
	switch q.input, err = r.inputFor(frame); {
	case err != nil:
		q.answer(nil)
	case r.ProtocolVersion() >= firstStateless:
		return r.park(q)
	default:
		go func() { q.answer(r.send(q)) }()
	}
	return nil
}

func (r *request) inputFor(frame api.Frame) (mcp.InputRequest, error) {
	switch params := frame.Inquiry.Params; frame.Type {
	case api.FrameApproval:
		var approval api.Approval
		err := json.Unmarshal(params, &approval)
		return &mcp.ElicitParams{Mode: "form", Message: approvalText(approval), RequestedSchema: json.RawMessage(approvalForm)}, err
	case api.FrameElicit:
		var asked struct {
			mcp.ElicitParams
			Form json.RawMessage `json:"requestedSchema"` // keeps the order of its fields
		}
		err := json.Unmarshal(params, &asked)
		elicit := &mcp.ElicitParams{
			Mode: cmp.Or(asked.Mode, "form"), URL: asked.URL, ElicitationID: asked.ElicitationID,
			// The user sees mcpx's name on the dialog, and must not take a server's words for ours.
			Message: fmt.Sprintf("The server %s asks: %s", frame.Inquiry.Server, asked.Message),
		}
		if asked.Form != nil {
			elicit.RequestedSchema = asked.Form
		}
		if !r.canElicit(elicit.Mode) {
			err = errors.ErrUnsupported
		}
		return elicit, err
	default:
		var sample sampleParams
		err := json.Unmarshal(params, &sample)
		sample.Meta, sample.IncludeContext = nil, "" // the client's context is about mcpx, and so about other servers too
		return &sample, err
	}
}

type sampleParams = mcp.CreateMessageWithToolsParams //nolint:staticcheck // deprecated, but servers still ask

func (r *request) canElicit(mode string) bool {
	can := r.ClientCapabilities()
	if can == nil || can.Elicitation == nil {
		return false
	}
	if mode == "url" {
		return can.Elicitation.URL != nil
	}
	return mode == "form" && (can.Elicitation.Form != nil || can.Elicitation.URL == nil)
}

// send asks a client of the older protocol directly. It gives nil if there is no answer.
func (r *request) send(q *question) (response mcp.InputResponse) {
	var err error
	switch input := q.input.(type) {
	case *mcp.ElicitParams:
		response, err = r.Session.Elicit(r.ctx, input)
	case *sampleParams:
		response, err = r.Session.CreateMessageWithTools(r.ctx, input) //nolint:staticcheck // as above
	}
	if err != nil {
		return nil
	}
	return response
}

// forgetForms keeps the SDK from checking an answer against its form, which is for the server that asked to do.
// A form that refers to itself would overflow the stack.
func forgetForms(send mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := send(ctx, method, request)
		if asked, ok := request.GetParams().(*mcp.ElicitParams); ok {
			asked.RequestedSchema = nil
		}
		return result, err
	}
}

// answer passes the client's response on. Nil says that it has none, which never approves anything.
func (q *question) answer(response mcp.InputResponse) {
	var answer any = response
	if q.frame.Type == api.FrameApproval {
		decision := api.Answer{Reason: "the client gave no answer"}
		if form, ok := response.(*mcp.ElicitResult); ok {
			decision = api.Answer{Approve: form.Action == "accept" && form.Content["approve"] == true}
			decision.ForRun = decision.Approve && form.Content["forRun"] == true
		}
		answer = decision
	}
	text, _ := json.Marshal(answer) // it was just read from JSON
	// This fails only if the question has been settled elsewhere, or the run is over.
	_, _ = client.Do(q.run.ctx, q.run.broker, api.AnswerInquiry, api.AnswerRequest{ID: q.frame.Inquiry.ID, Answer: text})
}

// approvalForm has a required field, since some clients accept a form with none unseen.
const approvalForm = `{"type":"object","required":["approve"],"properties":{
"approve":{"type":"boolean","title":"Allow this call"},
"forRun":{"type":"boolean","title":"Also allow this script's other calls of this tool","default":false}}}`

func approvalText(approval api.Approval) string {
	lines := []string{"Allow a call to " + visible(approval.Server+"."+approval.Tool) + "?"}
	for _, asked := range approval.Waiting {
		lines = append(lines, "Why: "+asked.Text())
	}
	return strings.Join(lines, "\n") + "\nArguments: " + visible(string(approval.Args))
}

// visible escapes, as JSON does, the characters that could hide or reorder what an approver reads.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
