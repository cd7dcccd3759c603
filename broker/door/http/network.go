package httpdoor

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpx.dev/mcpx/broker/api"
)

// Network says how a broker may be reached over TCP.
type Network struct {
	CertFile, KeyFile string
	// Plain allows TCP without TLS beyond loopback, for a broker behind a proxy that has it.
	Plain bool
	// Hosts are names that requests may be addressed to, beside the certificate's, localhost and addresses.
	Hosts []string
	// Origins are the web pages that may send requests. By default none may.
	Origins []string

	mu     sync.Mutex
	cert   *tls.Certificate
	loaded time.Time
}

// secure puts TLS on a TCP listener, or says why it may not be used.
func (n *Network) secure(listener net.Listener) (net.Listener, error) {
	address, isTCP := listener.Addr().(*net.TCPAddr)
	switch {
	case !isTCP, n.CertFile == "" && (n.Plain || address.IP.IsLoopback()):
		return listener, nil
	case n.CertFile == "":
		return nil, api.Failf(api.KindUsage, "tokens would cross the network in the clear at %s", address).WithHint("give --tls-cert and --tls-key, or listen on 127.0.0.1")
	}
	if _, err := n.certificate(nil); err != nil {
		return nil, api.AsFailure(fmt.Errorf("--tls-cert and --tls-key: %w", err), api.KindUsage)
	}
	return tls.NewListener(listener, &tls.Config{GetCertificate: n.certificate, MinVersion: tls.VersionTLS12}), nil
}

// certificate rereads the files now and then, so that a renewal needs no restart. A half-done one changes nothing.
func (n *Network) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.loaded) > time.Minute {
		cert, err := tls.LoadX509KeyPair(n.CertFile, n.KeyFile)
		if err == nil {
			n.cert = &cert
		} else if n.cert == nil {
			return nil, err
		}
		n.loaded = time.Now()
	}
	return n.cert, nil
}

// admits turns away what a web page sends, directly or through a name that it has pointed at us.
func (n *Network) admits(r *http.Request) error {
	if origin := r.Header.Get("Origin"); origin != "" && !slices.Contains(n.Origins, origin) {
		return api.Failf(api.KindDenied, "requests from the origin %.100q are not allowed", origin).WithHint("the broker's --allow-origin allows one")
	}
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || slices.Contains(n.Hosts, host) {
		return nil
	}
	if r.TLS != nil {
		if cert, err := n.certificate(nil); err == nil && cert.Leaf.VerifyHostname(host) == nil {
			return nil
		}
	}
	return api.Failf(api.KindDenied, "this broker is not called %.100q", host).WithHint("the broker's --allow-host adds a name")
}
