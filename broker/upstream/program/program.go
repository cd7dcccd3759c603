// Package program offers the command lines that a config declares for a program as tools.
// Each call is a process of its own, started without a shell and confined like a server.
package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream"
	"mcpx.dev/mcpx/broker/upstream/adapt"
	"mcpx.dev/mcpx/broker/upstream/process"
	"mcpx.dev/mcpx/limits"
)

// runner starts one server's program.
type runner struct {
	supervisor *process.Supervisor
	server     *config.Server
	redact     func(string) string
}

// Dial checks a server's declarations, and starts nothing. redact is applied to standard error before it is cut short.
func Dial(supervisor *process.Supervisor, server *config.Server, redact func(string) string) (upstream.Conn, error) {
	var declared map[string]jsontext.Value
	if err := json.Unmarshal(server.ProgramTools, &declared); err != nil || len(declared) == 0 {
		return nil, api.Failf(api.KindUsage, `%s: a program needs "tools": {NAME: {"args": […], "params": {…}}}`, server.File)
	}
	r := &runner{supervisor: supervisor, server: server, redact: redact}
	var tools []adapt.Tool
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		tool, err := r.tool(name, declared[name])
		if err != nil {
			return nil, api.Failf(api.KindUsage, "%s: the tool %q: %v", server.File, name, err)
		}
		tools = append(tools, tool)
	}
	return adapt.NewConn("", tools), nil
}

func (r *runner) tool(name string, written jsontext.Value) (adapt.Tool, error) {
	var d declaration
	if err := json.Unmarshal(written, &d, json.RejectUnknownMembers(true)); err != nil {
		return adapt.Tool{}, fmt.Errorf("it takes description, args, stdin, params and annotations: %w", err)
	}
	if d.Params == nil {
		d.Params = jsontext.Value(`{"type":"object","properties":{}}`)
	}
	c, err := newCommand(d)
	if err != nil {
		return adapt.Tool{}, err
	}
	return adapt.Tool{
		Tool:       api.Tool{Name: name, Description: d.Description, InputSchema: []byte(d.Params), Annotations: []byte(d.Annotations)},
		Parameters: c.parameters(),
		Call: func(ctx context.Context, args adapt.Arguments, limit int64) ([]byte, error) {
			if err := c.complete(args); err != nil {
				return nil, adapt.Invalid(err)
			}
			line, err := c.commandLine(args)
			if err != nil {
				return nil, adapt.Invalid(err)
			}
			return r.run(ctx, line, c.input(args), limit)
		},
	}, nil
}

func (r *runner) run(ctx context.Context, line []string, input string, limit int64) ([]byte, error) {
	p, err := r.supervisor.Start(ctx, r.server, r.server.Program, slices.Concat(r.server.Args, line), r.redact)
	if err != nil && ctx.Err() != nil {
		return nil, &upstream.Error{Outcome: upstream.Unknown, Err: err} // it may have started just then
	} else if err != nil {
		return nil, &upstream.Error{Outcome: upstream.NotSent, Err: err}
	}
	defer p.Close()
	defer context.AfterFunc(ctx, func() { p.Close() })()
	go func() {
		_, _ = io.WriteString(p.Stdin, input) // a program need not read it
		p.Stdin.Close()
	}()

	output, err := io.ReadAll(io.LimitReader(p.Stdout, limit+1))
	if int64(len(output)) > limit {
		return nil, &upstream.Error{Outcome: upstream.Answered, Err: &limits.Exceeded{Key: limits.Message, Amount: limit}}
	}
	if err == nil {
		err = p.Err()
	}
	exit, exited := errors.AsType[*process.Exit](err)
	switch {
	case ctx.Err() != nil:
		return nil, &upstream.Error{Outcome: upstream.Unknown, Err: context.Cause(ctx)}
	case err != nil && !exited:
		return nil, &upstream.Error{Outcome: upstream.Unknown, Err: err}
	}

	details := map[string]any{"exitCode": 0, "stderr": p.Stderr()}
	result := adapt.Result{Content: adapt.Content(output, ""), Meta: map[string]any{"dev.mcpx/program": details}}
	if exited {
		details["exitCode"] = exit.Code
		if exit.Signal != 0 {
			details["exitCode"] = 128 + int(exit.Signal)
		}
		complaint := adapt.Block{"type": "text", "text": filepath.Base(r.server.Program) + ": " + exit.Error()}
		result.IsError, result.Content = true, append([]adapt.Block{complaint}, result.Content...)
	}
	return result.JSON()
}
