package run

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

// output collects what a script says, within its limit.
type output struct {
	*run
	stdout, stderr text
}

// text is a stream of bytes that is passed on in whole characters.
type text struct {
	all  []byte
	sent int
}

func (t *text) add(chunk []byte) (whole string) {
	t.all = append(t.all, chunk...)
	end := len(t.all)
	for start := end - 1; start >= max(t.sent, end-utf8.UTFMax); start-- {
		if utf8.RuneStart(t.all[start]) {
			if !utf8.FullRune(t.all[start:]) {
				end = start
			}
			break
		}
	}
	whole, t.sent = string(t.all[t.sent:end]), end
	return whole
}

func (t *text) String() string { return strings.ToValidUTF8(string(t.all[:t.sent]), "\uFFFD") }

// room is how much more may be said.
func (o *output) room() int64 { return o.budget[limits.Output] - o.result.Usage.OutputBytes }

// take keeps a frame that fits.
func (o *output) take(kind wire.Type, body []byte) error {
	o.result.Usage.OutputBytes += int64(len(body))
	if (kind == wire.Log || kind == wire.Emit || kind == wire.Done && len(body) > 0) && !call.Embeddable(body) {
		return api.Failf(api.KindScript, "the script gave a value that is not JSON, or is nested more than %d deep", call.MaxDepth)
	}
	switch kind {
	case wire.Stdout:
		if whole := o.stdout.add(body); whole != "" {
			o.send(api.Frame{Type: api.FrameStdout, Text: whole})
		}
	case wire.Stderr:
		if whole := o.stderr.add(body); whole != "" {
			o.send(api.Frame{Type: api.FrameLog, Log: &api.Log{Level: "stderr", Message: whole}})
		}
	case wire.Log:
		var line api.Log
		if json.Unmarshal(body, &line, call.Lenient) != nil || !isLevel(line.Level) {
			return errMalformed
		}
		o.result.Logs = append(o.result.Logs, line)
		o.send(api.Frame{Type: api.FrameLog, Log: &line})
	case wire.Emit:
		body = bytes.ToValidUTF8(body, []byte("\uFFFD"))
		o.result.Emits = append(o.result.Emits, body)
		o.send(api.Frame{Type: api.FrameEmit, Value: body})
	case wire.Done:
		if len(body) > 0 {
			o.result.Result, o.result.Returned = bytes.ToValidUTF8(body, []byte("\uFFFD")), true
		}
	}
	return nil
}

// takeStart keeps as text the part of a frame that fits, and ends the run.
func (o *output) takeStart(kind wire.Type, start []byte) error {
	stream := wire.Stdout
	if kind == wire.Stderr || kind == wire.Log {
		stream = wire.Stderr
	}
	_ = o.take(stream, start) // text is never refused
	return o.exceed(limits.Output)
}

func (o *output) close() {
	o.result.Stdout, o.result.Stderr = o.stdout.String(), o.stderr.String()
	if printed := []byte(o.result.Stdout); !o.result.Returned && call.Embeddable(printed) {
		o.result.Result = bytes.TrimSpace(printed)
	}
}

func isLevel(level string) bool {
	return level == "debug" || level == "info" || level == "warn" || level == "error"
}
