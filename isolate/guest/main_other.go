//go:build !linux

package guest

import "errors"

// Main fails: containers are Linux's.
func Main([]string, Embedded) error { return errors.New("the guest runs only on Linux") }
