package embedded

import (
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quickReader waits a moment for a reply behind the back of Go's scheduler, which would otherwise
// hand this thread's processor to another and take it back, on every call.
type quickReader struct {
	*os.File
	fd int32
}

func quick(in *os.File) io.Reader { return quickReader{in, int32(in.Fd())} }

func (r quickReader) Read(p []byte) (int, error) {
	readable, moment := unix.PollFd{Fd: r.fd, Events: unix.POLLIN}, unix.Timespec{Nsec: 1e8}
	ready, errno := uintptr(0), unix.EINTR
	for errno == unix.EINTR { // the kernel counts moment down
		ready, _, errno = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&readable)), 1, uintptr(unsafe.Pointer(&moment)), 0, 0, 0)
	}
	if ready == 1 {
		if n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(r.fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))); errno == 0 && n > 0 {
			return int(n), nil
		}
	}
	return r.File.Read(p)
}
