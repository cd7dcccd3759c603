//go:build !linux

package direct

import "os"

// Read is file.Read.
func Read(file *os.File, p []byte) (int, error) { return file.Read(p) }

// Try writes nothing here, and leaves it all to an ordinary write.
func Try(*os.File, []byte) (int, error) { return 0, nil }
