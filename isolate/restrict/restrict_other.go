//go:build !linux

package restrict

import (
	"errors"
	"fmt"
)

// Self fails with errors.ErrUnsupported: seccomp is Linux's.
func Self(Profile) error { return fmt.Errorf("seccomp needs Linux: %w", errors.ErrUnsupported) }
