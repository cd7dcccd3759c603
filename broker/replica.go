package broker

import (
	"context"
	"crypto/rand"
	"net/url"
	"time"

	"mcpx.dev/mcpx/broker/api"
	httpdoor "mcpx.dev/mcpx/broker/door/http"
)

// joinReplicas makes this one of several brokers. What lasts is in the state directory that they share.
// What does not, such as a server or a parked call, is on one replica, and the proxy leads there.
func (b *Broker) joinReplicas(ctx context.Context, options Options) error {
	proxy, err := url.Parse(options.ReplicaProxy)
	if err != nil || proxy.Scheme != "http" || proxy.Port() == "" {
		return api.Failf(api.KindUsage, "--replica-proxy takes http://HOST:PORT")
	}
	b.Replica = httpdoor.Replica{Name: options.Replica, Proxy: proxy.Host}
	b.Approvals.IDSuffix = "." + options.Replica
	b.Sessions.Replica = options.Replica + "." + rand.Text()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			_, _ = b.Tokens.List() // which ends the runs of a token that another replica has revoked
		}
	}()
	return nil
}
