package e2e

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// Each script has a home, a broker, and the test server as t. Beside testscript's commands there is
//
//	exits CODE PROGRAM ARGS...
func TestCommandLine(t *testing.T) {
	testbed.Programs(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			b := testbed.WithFixture(t)
			env.Vars = append(env.Vars, b.Env...)
			env.Setenv("TESTSERVER", testkit.Program(t, "broker/testserver"))
			env.Setenv("DOCS", filepath.Join(testkit.Checkout(), "docs"))
			env.Defer(func() { b.Run("stop") })
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	err, code := ts.Exec(args[1], args[2:]...), 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
