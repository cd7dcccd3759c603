package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/home"
	"mcpx.dev/mcpx/broker/peer"
)

// ErrNotRunning is the failure of a client that may not start a broker and finds none.
var ErrNotRunning = api.Failf(api.KindUnavailable, "no broker is running")

func dialPersonal(options Options, origin api.Origin) (dialer, error) {
	place, err := home.Personal()
	return func(ctx context.Context) (net.Conn, http.Header, error) {
		// A broker that was just started can be told to leave before we reach it, so try more than once.
		for tries := 0; ; tries++ {
			conn, header, err := dialSocket(place.Socket, origin)
			if !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.ECONNREFUSED) || tries == 3 {
				return conn, header, err
			}
			if options.NoStart || ctx.Value(noStartKey{}) != nil {
				return nil, nil, ErrNotRunning
			}
			if err := startBroker(origin); err != nil {
				return nil, nil, err
			}
		}
	}, err
}

type noStartKey struct{}

// WithoutStart is Options.NoStart for the requests that are made with the context.
func WithoutStart(ctx context.Context) context.Context {
	return context.WithValue(ctx, noStartKey{}, true)
}

// NotRunning reports whether err is ErrNotRunning.
func NotRunning(err error) bool { return err != nil && err.Error() == ErrNotRunning.Message }

// dialSocket connects to a personal broker. It is sent our environment, so it must be our own.
func dialSocket(socket string, origin api.Origin) (net.Conn, http.Header, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, nil, err
	}
	if uid, err := peer.UID(conn); err != nil || uid != os.Geteuid() {
		conn.Close()
		return nil, nil, cmp.Or(err, fmt.Errorf("the broker at %s belongs to user %d; set MCPX_STATE_DIR to a directory of your own", socket, uid))
	}
	self, _ := os.Executable()
	return conn, http.Header{api.HeaderOrigin: {origin.Encode()}, api.HeaderPrograms: {filepath.Dir(self)}}, nil
}

// startBroker returns once a broker is listening, ours or one that won the race.
func startBroker(origin api.Origin) error {
	program, err := home.Program("mcpxd")
	if err != nil {
		return err
	}
	cmd := exec.Command(program, "--detach", "--config", origin.Config)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// It moves its standard error to its log when it is ready, or writes why it is not.
	complaints, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	complaint, _ := io.ReadAll(complaints)
	go func() { _ = cmd.Wait() }()
	if len(complaint) > 0 {
		return fmt.Errorf("the broker did not start: %s", strings.TrimSpace(string(complaint)))
	}
	return nil
}
