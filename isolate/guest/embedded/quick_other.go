//go:build !linux

package embedded

import (
	"io"
	"os"
)

func quick(in *os.File) io.Reader { return in }
