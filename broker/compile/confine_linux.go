package compile

import (
	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/isolate/restrict"
)

func confine() error {
	if err := restrict.Lower(0, unix.RLIMIT_DATA, memoryLimit); err != nil {
		return err
	}
	return restrict.Self(restrict.Compute)
}
