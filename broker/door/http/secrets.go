package httpdoor

import (
	"errors"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/credentials"
)

func init() {
	handle(api.SecretList, (*Door).listSecrets)
	handle(api.SecretSet, func(d *Door, r *Request, in api.SecretRequest) (api.Secret, error) {
		return d.setSecret(r.Caller.Principal, in)
	})
	handle(api.SharedSecretSet, func(d *Door, _ *Request, in api.SecretRequest) (api.Secret, error) {
		return d.setSecret(credentials.Shared, in)
	})
	handle(api.SecretRemove, func(d *Door, r *Request, in api.SecretRequest) (api.None, error) {
		return api.None{}, d.removeSecret(r.Caller.Principal, in.Name)
	})
	handle(api.SharedSecretRemove, func(d *Door, _ *Request, in api.SecretRequest) (api.None, error) {
		return api.None{}, d.removeSecret(credentials.Shared, in.Name)
	})
}

func (d *Door) setSecret(owner string, in api.SecretRequest) (api.Secret, error) {
	err := credentials.CheckName(in.Name)
	if err == nil {
		err = d.Secrets.Set(owner, in.Name, in.Value)
	}
	if err != nil {
		return api.Secret{}, api.AsFailure(err, api.KindUsage)
	}
	secrets, err := d.secretsOf(owner)
	if at := slices.IndexFunc(secrets, func(s api.Secret) bool { return s.Name == in.Name }); at >= 0 {
		return secrets[at], nil
	}
	return api.Secret{Name: in.Name}, err
}

func (d *Door) removeSecret(owner, name string) error {
	err := credentials.CheckName(name)
	if err == nil {
		err = d.Secrets.Remove(owner, name)
	}
	if errors.Is(err, credentials.ErrNotFound) {
		return api.Failf(api.KindUsage, "there is no secret %q", name).WithHint("`mcpx secret list` shows them; a shared one needs --shared")
	} else if err != nil {
		return api.AsFailure(err, api.KindUsage)
	}
	return nil
}

func (d *Door) listSecrets(r *Request, _ api.None) ([]api.Secret, error) {
	return d.secretsOf(r.Caller.Principal, credentials.Shared)
}

// secretsOf leaves out mcpx's own entries, such as OAuth tokens.
func (d *Door) secretsOf(owners ...string) ([]api.Secret, error) {
	secrets := []api.Secret{}
	for _, owner := range owners {
		entries, err := d.Secrets.List(owner)
		if err != nil {
			return nil, api.AsFailure(err, api.KindUsage)
		}
		for _, entry := range entries {
			secret := api.Secret{Name: entry.Name, Shared: owner == credentials.Shared, Place: "file", Updated: entry.Updated}
			if entry.Item != "" {
				secret.Place = "keyring"
			}
			if credentials.CheckName(entry.Name) == nil {
				secrets = append(secrets, secret)
			}
		}
	}
	slices.SortStableFunc(secrets, func(a, b api.Secret) int { return strings.Compare(a.Name, b.Name) })
	return secrets, nil
}
