package run

import (
	"cmp"
	"errors"
	"fmt"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/compile"
	"mcpx.dev/mcpx/broker/typecheck"
	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/images/script"
	"mcpx.dev/mcpx/isolate"
)

// typeChecker gives the root in which a script is to be checked first, if it is.
func (p *plan) typeChecker() (*isolate.Root, error) {
	if !p.options.Typecheck {
		return nil, nil
	}
	if p.start.Runtime == images.Python {
		return nil, api.Failf(api.KindUsage, "--typecheck checks TypeScript and JavaScript, not Python").WithHint("mcpx types --lang python gives stubs for your own checker")
	}
	path, _ := p.Origin.Lookup("PATH")
	return images.TypeChecker(path)
}

// typecheck runs the compiler in a container of its own, under the run's limits and on its clock.
func (r *run) typecheck(backend isolate.Backend, checker *isolate.Root, program *compile.Program, files map[string]string) error {
	project := typecheck.Project{Name: program.Name(), Source: program.Source, Files: files, Client: r.calls.View.Client(r.ctx, script.Declarations)}
	container, release, err := r.occupy(backend, checker)
	if err != nil {
		return err
	}
	defer release()
	defer r.clock.pause()
	if err = typecheck.Check(container, project); errors.Is(err, typecheck.ErrUnfinished) {
		return fmt.Errorf("%w: %w", err, cmp.Or(container.Destroy().Cause, errors.New("it printed too much")))
	}
	return err
}
