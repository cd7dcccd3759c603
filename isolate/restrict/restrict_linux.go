package restrict

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Self restricts this process. A refused call fails with EPERM, or ENOSYS if it is a recent one.
func Self(profile Profile) error { return apply(profile.rules()) }

// BeforeExec restricts this process, and gives the one way to replace it with a program, which
// cannot start another. exec returns only if it fails.
func BeforeExec(profile Profile) (exec func(argv, env []string) error, err error) {
	// A filter cannot count, so execve is allowed only with a secret in arguments that the kernel
	// ignores. The secret goes with this program's memory, and a process cannot read its own filter.
	secret := [3]uint32{rand.Uint32(), rand.Uint32(), rand.Uint32()}
	once := allow(unix.SYS_EXECVE, is(3, secret[0]), is(4, secret[1]), is(5, secret[2]))
	exec = func(argv, env []string) error {
		args, err := syscall.SlicePtrFromStrings(argv)
		if err != nil {
			return err
		}
		vars, err := syscall.SlicePtrFromStrings(env)
		if err != nil {
			return err
		}
		_, _, errno := unix.RawSyscall6(unix.SYS_EXECVE,
			uintptr(unsafe.Pointer(args[0])), uintptr(unsafe.Pointer(&args[0])), uintptr(unsafe.Pointer(&vars[0])),
			uintptr(secret[0]), uintptr(secret[1]), uintptr(secret[2]))
		return &os.PathError{Op: "exec", Path: argv[0], Err: errno}
	}
	return exec, apply(append(append(profile.rules(), always(archStartup...)...), once))
}

// Lower brings a resource's soft and hard limits down to at most n. Process 0 is this one.
func Lower(pid, resource int, n uint64) error {
	var old unix.Rlimit
	if err := unix.Prlimit(pid, resource, nil, &old); err != nil {
		return fmt.Errorf("reading rlimit %d: %w", resource, err)
	}
	n = min(n, old.Max)
	if err := unix.Prlimit(pid, resource, &unix.Rlimit{Cur: n, Max: n}, nil); err != nil {
		return fmt.Errorf("setting rlimit %d: %w", resource, err)
	}
	return nil
}

func apply(rules []rule) error {
	for _, limit := range [...]struct {
		resource int
		n        uint64
	}{
		{unix.RLIMIT_CORE, 0},
		{unix.RLIMIT_NOFILE, Descriptors},
		{unix.RLIMIT_MEMLOCK, 0},
		{unix.RLIMIT_MSGQUEUE, 0},
		{unix.RLIMIT_SIGPENDING, 1024},
	} {
		// gVisor lets no process set these two; Linux never refuses to lower a limit.
		fixed := limit.resource == unix.RLIMIT_MSGQUEUE || limit.resource == unix.RLIMIT_SIGPENDING
		if err := Lower(0, limit.resource, limit.n); err != nil && (!fixed || !errors.Is(err, unix.EPERM)) {
			return err
		}
	}

	// no_new_privs is set on one thread; TSYNC copies it, with the filter, from that thread to the rest.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	code := assemble(rules)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("loading the seccomp filter: %w", errno)
	}
	if thread != 0 {
		return fmt.Errorf("loading the seccomp filter: thread %d has a filter of its own", thread)
	}
	return nil
}
