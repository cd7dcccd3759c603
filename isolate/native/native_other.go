//go:build !linux

package native

import (
	"context"
	"errors"

	"mcpx.dev/mcpx/isolate"
)

// Open fails: namespaces are Linux's.
func Open(context.Context, isolate.Host) (isolate.Backend, error) {
	return nil, &isolate.Unavailable{
		Step:   "choosing a backend",
		Err:    errors.New("the native backend needs Linux"),
		Remedy: "start Docker and use --isolate=docker",
	}
}
