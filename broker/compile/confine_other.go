//go:build !linux

package compile

import "syscall"

// Without seccomp, a helper can at least be left no descriptor to open a file or a socket with.
func confine() error {
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: 3})
}
