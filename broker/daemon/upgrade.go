package daemon

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/broker/home"
)

// programs identifies the broker and the guest that are installed in one directory.
type programs struct {
	dir     string
	changed time.Time // of the later one
	size    int64
}

func programsIn(dir string) *programs {
	found := &programs{dir: dir}
	for _, name := range [...]string{"mcpxd", "mcpx-guest"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || info.Mode()&0o100 == 0 {
			return nil
		}
		if found.size += info.Size(); info.ModTime().After(found.changed) {
			found.changed = info.ModTime()
		}
	}
	return found
}

func runningPrograms() *programs {
	self, err := home.Program("mcpxd")
	if err != nil {
		return nil
	}
	return programsIn(filepath.Dir(self))
}

// upgrade gives the broker that should replace this one: its own program, if that has changed,
// or the one beside a client that was installed elsewhere and no earlier.
func (p *programs) upgrade(clientDir string) string {
	if p == nil {
		return ""
	}
	if clientDir != "" && clientDir != p.dir {
		if theirs := programsIn(clientDir); theirs != nil && !theirs.same(p) && !theirs.changed.Before(p.changed) {
			return filepath.Join(clientDir, "mcpxd")
		}
	}
	if now := programsIn(p.dir); now != nil && !now.same(p) {
		return filepath.Join(p.dir, "mcpxd")
	}
	return ""
}

func (p *programs) same(other *programs) bool {
	return p.size == other.size && p.changed.Equal(other.changed)
}

// handOver closes the listeners, and gives copies of them that outlive this program.
func handOver(listeners []net.Listener) (sockets []*os.File, err error) {
	for _, listener := range listeners {
		socket, err := listener.(interface{ File() (*os.File, error) }).File()
		if listener.Close(); err != nil {
			return nil, err
		}
		sockets = append(sockets, socket)
	}
	return sockets, nil
}

// replace turns this process into another broker, which keeps the sockets and all who wait at them.
func replace(program string, options Options, sockets []*os.File) error {
	slog.Info("replacing this broker", "program", program)
	var fds []string
	for _, socket := range sockets {
		defer socket.Close()
		if _, err := unix.FcntlInt(socket.Fd(), unix.F_SETFD, 0); err != nil {
			return err
		}
		fds = append(fds, strconv.Itoa(int(socket.Fd())))
	}
	_ = os.Chdir(options.Origin.Dir) // it may be gone
	err := syscall.Exec(program, append([]string{program}, os.Args[1:]...), append(os.Environ(), home.ListenVariable+"="+strings.Join(fds, " ")))
	return fmt.Errorf("cannot start %s: %w", program, err)
}
