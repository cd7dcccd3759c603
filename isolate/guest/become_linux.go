package guest

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/images/script"
	"mcpx.dev/mcpx/isolate/child"
	"mcpx.dev/mcpx/isolate/restrict"
	"mcpx.dev/mcpx/isolate/spec"
	"mcpx.dev/mcpx/isolate/wire"
)

// become replaces the guest with a runtime, and returns only if that fails.
func become(channel *os.File, program spec.Program) error {
	profile := restrict.Runtime
	if program.Runtime == "quickjs" {
		profile = restrict.Compute
	}
	exec, err := restrict.BeforeExec(profile)
	if err != nil {
		return err
	}
	if last := program.Command[len(program.Command)-1]; last == script.NodeHost || last == script.PythonHost {
		err = installHost(last)
	} else if program.Runtime == "tsc" {
		err = receiveProject(channel)
	}
	if err != nil {
		return err
	}
	return exec(program.Command, program.Env)
}

// installHost brings the script API along, so that no image has to hold it. Standard output
// becomes a file, from which the host forwards what a library writes there directly.
func installHost(host string) error {
	if err := os.Mkdir(script.HostDir, 0o700); err != nil {
		return err
	}
	if err := script.Install(host); err != nil {
		return err
	}
	output, err := unix.Open(script.HostDir+"/stdout", unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return unix.Dup3(output, 1, 0)
}

// receiveProject stands in for tsc, which knows no frames. The files to check arrive as the head
// of wire.Run, by name, and from then on the channel is tsc's standard output.
func receiveProject(channel *os.File) error {
	if err := wire.NewWriter(channel).Write(wire.Frame{Type: wire.Ready}); err != nil {
		return err
	}
	var files map[string]string
	if err := readHead(channel, &files); err != nil {
		return err
	}
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			return err
		}
	}
	return unix.Dup3(child.Channel, 1, 0)
}
