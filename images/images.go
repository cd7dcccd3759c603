// Package images says what a container's root holds: the guest alone, a runtime found on the host, or an OCI image.
//
// Nothing here runs a program. A runtime is found by reading files, and only ever runs inside a
// container, so one that an untrusted project has put on the PATH gains nothing.
package images

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"mcpx.dev/mcpx/images/script"
	"mcpx.dev/mcpx/isolate"
)

const (
	// Embedded is the default runtime, which is part of the guest.
	Embedded = "quickjs"
	// Python is the one runtime whose scripts are not compiled first.
	Python = "python"
)

// Request says which runtime is wanted, and where to look for it.
type Request struct {
	Runtime string // empty means Embedded
	// Path is searched for the runtime when there is no image. It has the form of $PATH.
	Path  string
	Image *Image
}

// Image is an unpacked OCI image.
type Image struct {
	Root, ID   string
	Env        []string
	WorkingDir string
}

// launch is how a runtime is started.
type launch struct {
	programs []string // the names it goes by
	args     []string
	env      []string
	image    string // one that holds it
}

func launchOf(runtime string) (l launch, known bool) {
	switch runtime {
	case "bun":
		return launch{
			programs: []string{"bun"}, image: "oven/bun:slim",
			args: []string{"--no-install", script.NodeHost},
			env:  []string{"BUN_RUNTIME_TRANSPILER_CACHE_PATH=0", "BUN_ENABLE_CRASH_REPORTING=0"},
		}, true
	case "deno":
		// The container is the sandbox. Deno's own would refuse what the other runtimes allow.
		return launch{
			programs: []string{"deno"}, image: "denoland/deno",
			args: []string{"run", "--allow-all", "--quiet", "--no-config", "--no-lock", "--no-code-cache", "--cached-only", "--node-modules-dir=manual", script.NodeHost},
			env:  []string{"DENO_DIR=/.mcpx/none", "DENO_NO_UPDATE_CHECK=1"},
		}, true
	case "node":
		return launch{programs: []string{"node", "nodejs"}, image: "node:slim", args: []string{"--no-warnings", script.NodeHost}}, true
	case Python:
		return launch{programs: []string{"python3", "python"}, image: "python:slim", args: []string{"-B", "-s", "-X", "utf8", script.PythonHost}}, true
	}
	return launch{}, false
}

// Root gives the root that runs a script on the requested runtime. Its errors have a Hint.
// A runtime that is not to be had gives an *isolate.Unavailable.
func Root(r Request) (*isolate.Root, error) {
	if r.Runtime == "" || r.Runtime == Embedded {
		if r.Image != nil {
			return nil, &Unsupported{"the embedded runtime cannot use an image", "name the image's runtime with --runtime bun, deno, node or python"}
		}
		return &isolate.Root{ID: Embedded, Runtime: Embedded}, nil
	}
	l, known := launchOf(r.Runtime)
	if !known {
		return nil, &Unsupported{fmt.Sprintf("there is no runtime %q", r.Runtime), "the runtimes are quickjs, bun, deno, node and python"}
	}
	if r.Image != nil {
		return fromImage(r.Runtime, l, r.Image)
	}
	return fromHost(r.Runtime, l, r.Path)
}

// Unsupported refuses a request that no host could meet.
type Unsupported struct{ problem, hint string }

func (e *Unsupported) Error() string { return e.problem }

// Hint says what to ask for instead.
func (e *Unsupported) Hint() string { return e.hint }

// complete gives root its command line, the rest of its environment, and an ID that covers all of it.
func (l launch) complete(root *isolate.Root, program, version string) *isolate.Root {
	root.Command = append([]string{program}, l.args...)
	// Of two settings of one name, the first is kept.
	root.Env = slices.Concat(l.env, []string{"HOME=/tmp", "TMPDIR=/tmp", "TZ=UTC", "NO_COLOR=1"}, root.Env)
	seen := map[string]bool{}
	root.Env = slices.DeleteFunc(root.Env, func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
	root.ID = fmt.Sprintf("%s-%.8x", root.Runtime, sha256.Sum256(fmt.Appendf(nil, "%q %q", *root, version)))
	return root
}
