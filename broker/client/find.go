package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/home"
)

// Options say how this process finds its broker.
type Options struct {
	Config  string // as given to --config
	NoStart bool   // fail with ErrNotRunning rather than start a broker
}

type dialer = func(context.Context) (net.Conn, http.Header, error)

// New finds the broker that this process's environment points to. A personal one is started on first use.
func New(options Options) (*Client, error) {
	origin, err := api.Here(options.Config)
	if err != nil {
		return nil, api.AsFailure(err, api.KindUsage)
	}
	c := &Client{Session: os.Getenv("MCPX_SESSION_ID"), Parent: os.Getenv("MCPX_PARENT_SESSION_ID")}
	if endpoint := SharedEndpoint(); endpoint != "" {
		c.Dial, err = dialShared(endpoint, origin)
	} else {
		c.Dial, err = dialPersonal(options, origin)
	}
	if err != nil {
		return nil, api.AsFailure(err, api.KindUsage)
	}
	return c, nil
}

// SharedEndpoint is the shared broker that this process uses, or "" if it uses one of its own.
// The system broker is preferred, unless a variable names another.
func SharedEndpoint() string {
	if endpoint := os.Getenv("MCPX_DAEMON_ENDPOINT"); endpoint != "" {
		return endpoint
	}
	socket := os.Getenv("MCPX_SOCKET")
	if socket == "" && os.Getenv("MCPX_STATE_DIR") == "" {
		socket = home.SystemSocket
	}
	// A personal broker's socket is closed to others.
	if info, err := os.Stat(socket); err == nil && info.Mode().Perm()&0o066 != 0 || errors.Is(err, os.ErrPermission) {
		return "unix://" + socket
	}
	return ""
}

// dialShared tells the broker nothing of our environment. It hears of a config only so that it can refuse it.
func dialShared(endpoint string, origin api.Origin) (dialer, error) {
	header := http.Header{api.HeaderOrigin: {api.Origin{Config: origin.Config, PID: origin.PID}.Encode()}}
	plain := &net.Dialer{Timeout: 30 * time.Second}
	dial, network := plain.DialContext, "unix"
	address, isSocket := strings.CutPrefix(endpoint, "unix://")
	if !isSocket {
		remote, err := url.Parse(endpoint)
		if err != nil || remote.Scheme != "https" && remote.Scheme != "http" || remote.Host == "" || strings.Trim(remote.Path, "/") != "" {
			return nil, errors.New("MCPX_DAEMON_ENDPOINT takes https://HOST:PORT or unix:///PATH")
		}
		if ip, _ := netip.ParseAddr(remote.Hostname()); remote.Scheme == "https" {
			dial = (&tls.Dialer{NetDialer: plain}).DialContext
		} else if !ip.IsLoopback() && remote.Hostname() != "localhost" {
			return nil, errors.New("MCPX_DAEMON_ENDPOINT would send the token in the clear; use https://")
		}
		if network, address = "tcp", remote.Host; remote.Port() == "" {
			address = net.JoinHostPort(remote.Hostname(), remote.Scheme)
		}
		header.Set("Host", remote.Host)
		if token := strings.TrimSpace(os.Getenv("MCPX_TOKEN")); token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
	}
	return func(ctx context.Context) (net.Conn, http.Header, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, nil, api.Failf(api.KindUnavailable, "cannot reach the shared broker: %v", err).
				WithHint("ask its admin; with MCPX_STATE_DIR set and no MCPX_DAEMON_ENDPOINT or MCPX_SOCKET, mcpx uses a broker of your own")
		}
		return conn, header.Clone(), nil
	}, nil
}
