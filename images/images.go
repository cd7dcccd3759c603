// Package images says what a container's root holds: the guest alone, a runtime found on the host, or an OCI image.
package images

import (
	"fmt"

	"mcpx.dev/mcpx/isolate"
)

// Embedded is the default runtime, which is part of the guest.
const Embedded = "quickjs"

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

// Root gives the root that runs a script on the requested runtime. It runs no program.
func Root(r Request) (*isolate.Root, error) {
	if r.Runtime != "" && r.Runtime != Embedded || r.Image != nil {
		return nil, fmt.Errorf("there is no runtime %q", r.Runtime)
	}
	return &isolate.Root{ID: Embedded, Runtime: Embedded}, nil
}
