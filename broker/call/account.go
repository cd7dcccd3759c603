package call

import (
	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream/outbound"
	"mcpx.dev/mcpx/credentials/oauth"
)

// Account finds a principal's OAuth account with a server or, giving no server, with a granted origin.
func (p *Path) Account(cfg *config.Config, principal, name string) (account *oauth.Account, server *config.Server, err error) {
	if address, invalid := outbound.ParseURL(name); invalid == nil && cfg.Fetch[outbound.Origin(address)] != nil {
		grant := cfg.Fetch[outbound.Origin(address)]
		if err = grant.Unusable; err == nil {
			account, err = p.HTTP.GrantAccount(grant, principal)
		}
	} else if server = cfg.Server(name); server == nil {
		err = api.Failf(api.KindUsage, "the config has no server or fetch origin %q", name).WithHint("`mcpx servers list` shows the servers")
	} else if err = server.Unusable; err == nil {
		account, err = p.HTTP.ServerAccount(server, principal)
	}
	if err != nil {
		return nil, nil, api.AsFailure(err, api.KindUsage)
	}
	return account, server, nil
}
