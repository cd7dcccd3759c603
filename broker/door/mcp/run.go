package mcpdoor

import (
	"cmp"
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
	"mcpx.dev/mcpx/broker/client"
)

// heartbeat is how often a quiet run reports progress, which keeps many clients from giving up on it.
const heartbeat = 15 * time.Second

// run is a run under way in the broker. In the stateless protocol it can outlast the request that began it.
type run struct {
	broker *client.Client
	ctx    context.Context
	cancel context.CancelFunc
	frames chan api.Frame // closed once result or err is set
	result *api.Result
	err    error
}

// options ask for the frames that this client can do something with.
func (r *request) options() api.Options {
	options := api.Options{Output: "stream", Narrowing: r.conn.narrowing}
	if r.Params.GetProgressToken() != nil {
		options.Interactive = append(options.Interactive, api.FrameProgress, api.FrameNotice)
	}
	can := cmp.Or(r.ClientCapabilities(), &mcp.ClientCapabilities{})
	if r.canElicit("form") {
		options.Interactive = append(options.Interactive, api.FrameApproval)
	}
	if can.Elicitation != nil {
		options.Interactive = append(options.Interactive, api.FrameElicit)
	}
	if can.Sampling != nil { //nolint:staticcheck // deprecated, but servers still ask
		options.Interactive = append(options.Interactive, api.FrameSample)
	}
	return options
}

func startRun[In any](r *request, child string, op api.Op[In, api.Result], in In) (*mcp.CallToolResult, error) {
	started := &run{broker: r.conn.brokerFor(r, child), frames: make(chan api.Frame)}
	started.ctx, started.cancel = context.WithCancel(r.conn.life)
	r.conn.enter(r, started.broker)
	go func() {
		defer close(started.frames)
		started.result, started.err = client.Run(started.ctx, started.broker, op, in, func(frame api.Frame) error {
			select {
			case started.frames <- frame:
			case <-started.ctx.Done():
			}
			return nil
		})
	}()
	return r.follow(started), nil
}

// follow attends to a run until it ends, or until it has a question that only a reply can ask.
func (r *request) follow(run *run) *mcp.CallToolResult {
	defer context.AfterFunc(r.ctx, run.cancel)()
	r.broker = run.broker
	progress := progress{request: r, last: -1}
	quiet := time.NewTicker(heartbeat)
	defer quiet.Stop()
	for {
		select {
		case <-quiet.C:
			progress.report(api.Progress{Message: "still running"})
		case frame, open := <-run.frames:
			switch {
			case !open:
				run.cancel()
				if run.err != nil {
					return r.refusal(run.err)
				}
				return r.conclusion(run.result)
			case frame.Inquiry != nil:
				if asking := r.ask(run, frame); asking != nil {
					return asking
				}
			case frame.Progress != nil:
				progress.report(*frame.Progress)
			case frame.Log != nil:
				progress.report(api.Progress{Message: frame.Message})
			case frame.Type == api.FrameNotice:
				progress.report(api.Progress{Message: frame.Text})
			}
		}
	}
}

// progress makes one rising series, as the protocol wants, out of all that a run reports.
type progress struct {
	*request
	last float64
}

func (p *progress) report(step api.Progress) {
	token := p.Params.GetProgressToken()
	if token == nil {
		return
	}
	if step.Progress <= p.last {
		step.Progress, step.Total = p.last+1, 0
	}
	p.last = step.Progress
	// A client that has gone is noticed elsewhere.
	_ = p.Session.NotifyProgress(p.ctx, &mcp.ProgressNotificationParams{
		ProgressToken: token, Progress: step.Progress, Total: step.Total, Message: schema.OneLine(step.Message, 500),
	})
}
