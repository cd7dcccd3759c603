package httpdoor

import (
	"net"
	"testing"
)

type listenerAt struct {
	net.Listener
	ip string
}

func (l listenerAt) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(l.ip), Port: 8443} }

func TestPlainTCPIsForLoopbackOrBehindAProxy(t *testing.T) {
	for _, c := range []struct {
		ip             string
		plain, allowed bool
	}{{"127.0.0.1", false, true}, {"::1", false, true}, {"0.0.0.0", false, false}, {"192.0.2.1", false, false}, {"0.0.0.0", true, true}} {
		if _, err := (&Network{Plain: c.plain}).secure(listenerAt{ip: c.ip}); (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
