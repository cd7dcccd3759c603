package direct

import (
	"os"
	"syscall"
	"unsafe"
)

// A transfer holds up the scheduler while it lasts, so none is longer than this.
const short = 256 << 10

// Read is file.Read, for a pipe or socket that does not block.
func Read(file *os.File, p []byte) (int, error) {
	conn, err := file.SyscallConn()
	if err != nil {
		return file.Read(p)
	}
	var n int
	var errno syscall.Errno
	_ = conn.Read(func(fd uintptr) bool {
		n, errno = transfer(syscall.SYS_READ, fd, p[:min(len(p), short)])
		return errno != syscall.EAGAIN
	})
	if n > 0 {
		return n, nil
	}
	if errno == 0 || errno == syscall.EAGAIN || errno == syscall.EINTR {
		return file.Read(p) // which words the end of the file, a closed file and a deadline as usual
	}
	return 0, &os.PathError{Op: "read", Path: file.Name(), Err: errno}
}

// Try writes what a file takes at once, which may be nothing.
func Try(file *os.File, p []byte) (n int, err error) {
	conn, err := file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var errno syscall.Errno
	err = conn.Write(func(fd uintptr) bool {
		n, errno = transfer(syscall.SYS_WRITE, fd, p[:min(len(p), short)])
		return true
	})
	if errno != 0 && errno != syscall.EAGAIN && errno != syscall.EINTR {
		err = errno
	}
	return n, err
}

func transfer(call, fd uintptr, p []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	return max(int(n), 0), errno
}
