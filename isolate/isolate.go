// Package isolate is the interface between the broker and the backends that make containers.
//
// A container is started ahead of need, serves one run, and is destroyed:
//
//	Backend.Start ► (waits) ► Container.Enforce ► frames both ways ► Container.Destroy
package isolate

import (
	"context"
	"io"
	"time"

	"mcpx.dev/mcpx/isolate/cgroup"
)

// Backend makes containers.
type Backend interface {
	// Start returns once the guest is confined and has sent wire.Ready, which Start consumes.
	// ctx bounds the start only. A host that cannot make containers gives an *Unavailable.
	Start(ctx context.Context, root *Root) (Container, error)
	// Close releases what the backend holds. Its containers are destroyed first.
	Close() error
}

// Open makes a backend on first use, and sweeps up what a dead broker left in it.
type Open func(ctx context.Context, host Host) (Backend, error)

// Host is what a backend may use on the broker's machine.
type Host struct {
	Guest string // path of mcpx-guest
	Dir   string // private to this backend and this broker; survives a crash
	// Cgroups is nil unless a cgroup is delegated to the broker.
	Cgroups *cgroup.Tree
}

// Container is one confined guest. Reads and writes carry wire frames; all that is read is hostile.
// Once the container has ended, for any reason, blocked reads and writes return.
type Container interface {
	io.ReadWriter
	// Alive reports whether the guest is still there, as far as can be told without waiting.
	Alive() bool
	// Enforce starts the meters. It is called once, before the script is sent,
	// and fails if this backend cannot hold the run to these limits.
	Enforce(Limits) error
	// Destroy kills the container and says what it used. It does not wait for the kernel or
	// engine to tear it down, and may be called again, from any goroutine.
	Destroy() Exit
}

// Limits are those that only the container's side can enforce.
type Limits struct {
	CPU    time.Duration
	Memory int64
	// Deadline ends a container that outlives its broker. The broker's own timeout comes first.
	Deadline time.Duration
	// Yield asks that others' work go first, where the backend can arrange it.
	Yield bool
}

// Exit describes a container's life since Enforce.
type Exit struct {
	CPU    time.Duration
	Memory int64 // peak
	// Cause is a *limits.Exceeded when a meter ended the container, another error when it died
	// by itself (with its status and the tail of its stderr), and nil when Destroy ended it.
	Cause error
}

// Root says what a container holds, and which program runs the script.
type Root struct {
	// ID is equal for roots whose containers can stand in for one another.
	ID string
	// Runtime is quickjs, bun, deno, node, python or tsc. It selects the seccomp allowlist.
	Runtime string
	// Image is the unpacked OCI image that is the root. Empty means built from nothing.
	Image string
	// Mounts are host files and directories that the runtime needs, all read-only.
	Mounts []Mount
	// Command replaces the guest once it is confined. Empty means the embedded runtime.
	// It starts with an absolute path, finds the channel on descriptor 3, and sends wire.Ready.
	Command []string
	Env     []string
}

// Mount shows a host path inside a container. With no Source, it shows an empty directory.
// Source has no symbolic link in it: one that has appeared since could lead anywhere.
type Mount struct{ Source, Target string }

// Unavailable says why no container can be had, and what would fix it.
type Unavailable struct {
	Step   string // what was being done
	Err    error
	Remedy string
}

func (e *Unavailable) Error() string {
	return "cannot make a container: " + e.Step + ": " + e.Err.Error()
}

func (e *Unavailable) Unwrap() error { return e.Err }

// Hint gives the remedy.
func (e *Unavailable) Hint() string { return e.Remedy }
