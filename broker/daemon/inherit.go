package daemon

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/broker/home"
)

// Inherit takes the sockets that systemd, a client or the last broker handed over. No other
// descriptor that we were started with may reach a server or a container. With detached they
// are closed: someone may be waiting for a pipe to end.
func Inherit(detached bool) (listeners []net.Listener, err error) {
	var fds []int
	for field := range strings.FieldsSeq(os.Getenv(home.ListenVariable)) {
		fd, _ := strconv.Atoi(field)
		fds = append(fds, fd)
	}
	if os.Getenv("LISTEN_PID") == strconv.Itoa(os.Getpid()) {
		count, _ := strconv.Atoi(os.Getenv("LISTEN_FDS"))
		for i := range count {
			fds = append(fds, 3+i)
		}
	}
	for _, name := range [...]string{home.ListenVariable, "LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES"} {
		os.Unsetenv(name)
	}
	for _, fd := range fds {
		file := os.NewFile(uintptr(fd), "socket")
		listener, err := net.FileListener(file)
		if file.Close(); err != nil {
			return nil, fmt.Errorf("descriptor %d is not a listening socket: %w", fd, err)
		}
		listeners = append(listeners, listener)
	}

	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd <= 2 || err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		if unix.CloseOnExec(fd); detached {
			_ = unix.Close(fd)
		}
	}
	return listeners, nil
}
