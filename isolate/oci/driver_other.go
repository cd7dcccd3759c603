//go:build !linux

package oci

import (
	"context"
	"errors"

	"mcpx.dev/mcpx/isolate"
)

// Open is an isolate.Open.
func (r Runtime) Open(context.Context, isolate.Host) (isolate.Backend, error) {
	return nil, &isolate.Unavailable{Step: "finding " + r.name, Err: errors.New("it runs only on Linux"), Remedy: "use --isolate=docker"}
}
