package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/limits"
)

// How long to wait for a broker that has the lock to start listening, or to finish leaving.
const claimPatience = 30 * time.Second

// listen claims the state directory and opens the socket. It gives home.ErrClaimed once another broker answers there.
func listen(options Options) (listener *net.UnixListener, lock *os.File, err error) {
	if options.Private == "" {
		if lock, err = claim(options); err != nil {
			return nil, nil, err
		}
	}
	if options.ListenFD != 0 {
		listener, err = inherit(options.ListenFD)
	} else {
		listener, err = bind(options.Home.Socket)
	}
	return listener, lock, err
}

func claim(options Options) (*os.File, error) {
	if err := options.Home.Make(); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(claimPatience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		lock, err := home.Claim(options.Home.State)
		if !errors.Is(err, home.ErrClaimed) {
			return lock, err
		}
		if options.ListenFD == 0 && answers(options.Home.Socket) {
			return nil, fmt.Errorf("%w on %s; mcpx stop ends it", err, options.Home.Socket)
		}
	}
	return nil, fmt.Errorf("a broker has %s but does not answer on %s; check MCPX_SOCKET, or end that process", options.Home.State, options.Home.Socket)
}

func answers(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func bind(socket string) (*net.UnixListener, error) {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket && !answers(socket) {
		_ = os.Remove(socket) // left by a broker that was killed
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, fmt.Errorf("%w; set MCPX_SOCKET to a short path that is free", err)
	}
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(socket, 0o600)
}

func inherit(fd int) (*net.UnixListener, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	listener, err := net.FileListener(file)
	if local, ok := listener.(*net.UnixListener); ok {
		return local, nil
	}
	return nil, errors.Join(fmt.Errorf("descriptor %d is not a listening Unix socket", fd), err)
}

// releaseInherited keeps the descriptors that we were started with from servers and containers.
// A broker that outlives its client also closes them: someone may be waiting for a pipe to end.
func releaseInherited(options Options) {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd <= 2 || err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		if unix.CloseOnExec(fd); options.Idle > 0 && fd != options.ListenFD {
			_ = unix.Close(fd)
		}
	}
}

// logToFile moves standard error to the log, which tells the client that we are ready.
func logToFile(dir string) error {
	path := filepath.Join(dir, "broker.log")
	if info, err := os.Stat(path); err == nil && info.Size() > limits.MiB {
		_ = os.Rename(path, path+".1") // else it just grows
	}
	log, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	return unix.Dup2(int(log.Fd()), 2)
}
