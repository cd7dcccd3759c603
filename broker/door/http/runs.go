package httpdoor

import (
	"context"
	"net/http"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/run"
)

func init() {
	handleRun(api.Exec, func(in api.ExecRequest) string { return in.Options.Output }, (*run.Runner).Exec)
	handleRun(api.Call, func(in api.CallRequest) string { return in.Options.Output }, (*run.Runner).Call)
	handleRun(api.Batch, func(in api.BatchRequest) string { return in.Options.Output }, (*run.Runner).Batch)
	handle(api.AnswerInquiry, func(d *Door, r *Request, in api.AnswerRequest) (api.None, error) {
		return api.None{}, d.Runner.Answer(r.Caller, in)
	})
}

// handleRun registers an operation that makes a run, and replies in the form that the request chose.
func handleRun[In any](op api.Op[In, api.Result], form func(In) string, start func(*run.Runner, context.Context, run.Client, In) (*api.Result, error)) {
	starting := newRoute(op, func(d *Door, r *Request, in In) error {
		client := run.Client{Caller: r.Caller, Origin: r.Origin, Belongs: func(caller api.Caller) error { return d.belongs(r, caller) }}
		switch form(in) {
		case "", "structured", "text":
		case "stream":
			frames := newStream(r, !strings.Contains(r.Header.Get("Accept"), "ndjson"))
			defer frames.close()
			client.Stream = frameStream{frames}
		default:
			return api.Failf(api.KindUsage, "options.output takes structured, text or stream, not %.40q", form(in))
		}
		result, err := start(d.Runner, r.Context(), client, in)
		switch {
		case err != nil || client.Stream != nil:
		case form(in) == "text":
			r.replyText(result)
		default:
			r.reply(http.StatusOK, result)
		}
		return err
	})
	starting.isRun = true
	routes = append(routes, starting)
}

type frameStream struct{ *stream }

func (s frameStream) Send(frame api.Frame) { s.send(frame) }
func (s frameStream) Lagging() bool        { return s.lagging() }

// replyText gives what the command line would print. Text has no field for failure, so the status says it.
func (r *Request) replyText(result *api.Result) {
	var text strings.Builder
	text.WriteString(result.Stdout)
	for _, value := range result.Emits {
		text.WriteString(api.Line(value))
	}
	if result.Returned {
		text.WriteString(api.Line(result.Result))
	}
	status := http.StatusOK
	if result.Failure != nil {
		status = http.StatusUnprocessableEntity
		text.WriteString(result.Failure.Text() + "\n")
	}
	r.reply(status, api.Text(text.String()))
}
