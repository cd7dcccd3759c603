package run

import (
	"cmp"
	"context"
	"errors"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/audit"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/compile"
	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

const (
	// How long an engine may take to open, or to start a container.
	startPatience = 2 * time.Minute
	// How far a container's own deadline lies beyond its run's timeout, which stands still during approvals.
	approvalAllowance = time.Hour
)

// Exec runs a script in a container of its own.
func (rn *Runner) Exec(ctx context.Context, client Client, request api.ExecRequest) (*api.Result, error) {
	p, err := rn.plan(ctx, client, request.Options, request.Source)
	if err != nil {
		return nil, err
	}
	defer p.turn.Done()
	if err := rn.chooseContainer(p, request.Name); err != nil {
		return nil, err
	}
	image, release, err := rn.openImage(ctx, p)
	if err != nil {
		return nil, err
	}
	defer release()
	root, err := p.root(image)
	if err != nil {
		return nil, err
	}
	checker, err := p.typeChecker()
	if err != nil {
		return nil, err
	}
	p.start.Script = audit.Hash([]byte(request.Source))
	// Where containers are not kept warm, one starts while the script compiles.
	backend, unavailable := rn.Containers.Backend(ctx, p.start.Backend)
	if unavailable == nil && rn.Containers.Spares == 0 && !client.Cold {
		backend.Prepare(root)
	}
	program, invalid := rn.compile(ctx, p, request)
	if missing, ok := errors.AsType[*compile.MissingFiles](invalid); ok && request.Name != "" {
		refusal := api.AsFailure(missing, api.KindSyntax)
		refusal.Missing = missing.Paths
		return nil, refusal
	}
	result, err := rn.carryOut(ctx, p, func(r *run) error {
		if err := cmp.Or(invalid, unavailable); err != nil {
			return err
		}
		if checker != nil {
			if err := r.typecheck(backend, checker, program, request.Files); err != nil {
				return err
			}
		}
		if client.Cold {
			return r.execute(backend.Cold(), root, program)
		}
		return r.execute(backend, root, program)
	})
	if err == nil && result.OK {
		request.Source = cmp.Or(program.Source, request.Source)
		rn.recent.remember(p.Caller.Principal, request, result)
	}
	return result, err
}

// chooseContainer settles the backend and the runtime, as far as policy allows them.
func (rn *Runner) chooseContainer(p *plan, scriptName string) (err error) {
	if p.start.Backend, err = rn.Containers.choose(p.options.Isolate, p.snapshot.Config.Isolate); err != nil {
		return err
	}
	if p.start.Runtime = cmp.Or(p.options.Runtime, p.snapshot.Config.Runtime, images.Embedded); p.options.Runtime == "" && strings.HasSuffix(scriptName, ".py") {
		p.start.Runtime = images.Python
	}
	if err := cmp.Or(p.snapshot.Policy.CheckBackend(p.start.Backend), p.snapshot.Policy.CheckRuntime(p.start.Runtime)); err != nil {
		return api.AsFailure(err, api.KindDenied)
	}
	return nil
}

// root finds the plan's runtime, in image or else on the caller's PATH.
func (p *plan) root(image *images.Image) (root *isolate.Root, err error) {
	path, _ := p.Origin.Lookup("PATH")
	if root, err = images.Root(images.Request{Runtime: p.start.Runtime, Path: path, Image: image}); err != nil {
		if _, absent := errors.AsType[*isolate.Unavailable](err); !absent {
			err = api.AsFailure(err, api.KindUsage)
		}
	}
	return root, err
}

func (rn *Runner) compile(ctx context.Context, p *plan, request api.ExecRequest) (*compile.Program, error) {
	size := len(request.Source)
	for name, text := range request.Files {
		size += len(name) + len(text)
		// A script chooses its imports, and ${file:…} may name a file beside it.
		if !isCode(name) && p.snapshot.Config.Redactor.String(text) != text {
			return nil, api.Failf(api.KindDenied, "the script imports %s, which holds a secret", name).WithHint("if it should have that file, give it with --input")
		}
	}
	for _, name := range request.Absent {
		size += len(name)
	}
	if limit := p.budget[limits.Source]; int64(size) > limit {
		return nil, &limits.Exceeded{Key: limits.Source, Amount: limit}
	}
	if p.start.Runtime == images.Python {
		if p.options.Export != "" {
			return nil, api.Failf(api.KindUsage, "--export is for JavaScript and TypeScript").WithHint("end the script with a call of that function")
		}
		return compile.AsWritten(cmp.Or(request.Name, "script.py"), request.Source), nil
	}
	return rn.Compiler.Compile(ctx, p.Caller.Principal, compile.Request{
		Name: request.Name, Source: request.Source, Files: request.Files, Absent: request.Absent,
		Export: p.options.Export, Modules: p.start.Runtime != images.Embedded,
	})
}

func isCode(name string) bool {
	return slices.Contains([]string{".ts", ".mts", ".cts", ".js", ".mjs", ".cjs"}, path.Ext(name))
}

// occupy takes a container, holds it to the run's limits, and starts the clock. It is destroyed on release, or when the run ends.
func (r *run) occupy(backend isolate.Backend, root *isolate.Root) (container isolate.Container, release func(), err error) {
	starting, cancel := context.WithTimeoutCause(r.ctx, startPatience, errors.New("the backend made no container in time"))
	defer cancel()
	if container, err = backend.Start(starting, root); err != nil {
		return nil, nil, err
	}
	err = container.Enforce(isolate.Limits{
		CPU: time.Duration(r.budget[limits.CPU]), Memory: r.budget[limits.Memory],
		Deadline: time.Duration(r.budget[limits.Timeout]) + approvalAllowance,
		Yield:    r.runner.Shared && r.turn.Rank > int64(runtime.NumCPU()),
	})
	if err != nil {
		container.Destroy()
		return nil, nil, err
	}
	stop := context.AfterFunc(r.ctx, func() { container.Destroy() })
	r.clock.resume()
	return container, func() { stop(); container.Destroy() }, nil
}

// execute gives a container its script, serves it, and destroys it.
func (r *run) execute(backend isolate.Backend, root *isolate.Root, program *compile.Program) error {
	container, release, err := r.occupy(backend, root)
	if err != nil {
		return err
	}
	defer release()

	c := newChannel(r, container)
	c.write(wire.Frame{Type: wire.Run, Head: r.scriptHead(), Body: []byte(program.Code)})
	ending, err := c.serve()
	exit := container.Destroy()
	r.result.Usage.CPUMs, r.result.Usage.MemoryBytes = exit.CPU.Milliseconds(), exit.Memory

	_, metered := errors.AsType[*limits.Exceeded](exit.Cause)
	switch {
	case metered:
		return exit.Cause
	case errors.Is(err, errHungUp) && exit.Cause != nil:
		return api.AsFailure(exit.Cause, api.KindScript)
	case err != nil:
		return err
	case ending.Error != nil:
		return c.explain(ending.Error, program)
	case ending.Exit != 0:
		return exitStatus(ending.Exit)
	}
	return nil
}

// scriptHead is all that a script is told.
func (r *run) scriptHead() []byte {
	given := struct {
		Args        []string          `json:"args"`
		Env         map[string]string `json:"env"`
		Namespaces  []string          `json:"namespaces"`
		Exported    bool              `json:"exported"`
		Concurrency int64             `json:"concurrency"`
	}{Args: r.options.Args, Env: r.options.Env, Exported: r.options.Export != "", Concurrency: r.budget[limits.Concurrency]}
	for _, server := range r.snapshot.Config.Servers {
		given.Namespaces = append(given.Namespaces, server.Namespace)
	}
	head, _ := json.Marshal(given, call.Lenient) // strings always encode
	return head
}
