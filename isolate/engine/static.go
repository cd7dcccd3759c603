package engine

import (
	"context"
	"errors"

	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/isolate"
)

// WithStaticGuest refuses a guest that needs libraries, which an engine would report only as a missing file.
func WithStaticGuest(open isolate.Open) isolate.Open {
	return func(ctx context.Context, host isolate.Host) (isolate.Backend, error) {
		if libraries, _ := images.Libraries(host.Guest); len(libraries) > 0 { // any other fault is the backend's to name
			return nil, &isolate.Unavailable{
				Step:   "checking mcpx-guest",
				Err:    errors.New("it was linked with cgo, and an engine's container has no C library for it"),
				Remedy: "install it again with `make install`, or CGO_ENABLED=0 go install ./cmd/...",
			}
		}
		return open(ctx, host)
	}
}
