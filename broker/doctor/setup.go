package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/govern"
)

// setUp checks what the caller and the admin have written, and leaves the snapshot in v if it loads.
func (v *visit) setUp(ctx context.Context) []api.Check {
	loader := v.Runner.Loader
	loaded, badConfig := loader.Configs.Load(v.Origin, v.Caller)
	checks := []api.Check{api.Check{Topic: "config"}.Verdict("", badConfig)}
	if badConfig == nil {
		checks = slices.Concat(v.files(loaded), v.references(loaded), grants(loaded))
	}
	var err error
	if v.snapshot, err = loader.Load(v.Caller, v.Origin, v.Narrowing, ""); err != nil {
		checks = append(checks, skipped("server", "none is started until the config and the policy load"))
	} else {
		checks = append(checks, v.servers(ctx)...)
	}
	return append(checks, v.policy(ctx)...)
}

func (v *visit) files(c *config.Config) (checks []api.Check) {
	check := api.Check{Topic: "config"}
	switch {
	case len(c.Servers)+len(c.Fetch) == 0:
		check.Status, check.Detail, check.Fix = api.CheckWarning, "no server is configured", "run: mcpx init"
		if v.Runner.Shared {
			check.Fix = "the broker's admin names servers in its config.json"
		}
		checks = append(checks, check)
	case !v.Admin:
		checks = append(checks, check.Verdict("the admin's config is valid", nil))
	}
	for _, file := range c.Files {
		if v.Admin {
			checks = append(checks, api.Check{Topic: "config", Name: file}.Verdict("valid and trusted", nil))
		}
	}
	return checks
}

// references never has a value to show. The names are the admin's too, so another user hears only of the servers that lack one.
func (v *visit) references(c *config.Config) (checks []api.Check) {
	if !v.Admin {
		return []api.Check{skipped("secret", "only an admin sees the config's references; a server that lacks one of yours names it")}
	}
	byName := map[string]config.Reference{}
	for _, ref := range c.References {
		if byName[ref.String()].Fault == nil {
			byName[ref.String()] = ref
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		check := api.Check{Topic: "secret", Name: name}.Verdict("has a value", byName[name].Fault)
		check.Detail = c.Redactor.String(check.Detail) + ", in " + byName[name].File
		checks = append(checks, check)
	}
	return checks
}

func grants(c *config.Config) (checks []api.Check) {
	for _, origin := range slices.Sorted(maps.Keys(c.Fetch)) {
		checks = append(checks, api.Check{Topic: "fetch", Name: c.Redactor.String(origin)}.Verdict("granted; no request was sent", c.Fetch[origin].Unusable))
	}
	return checks
}

// servers asks each server itself, since a cached listing shows only that it once worked.
func (v *visit) servers(ctx context.Context) []api.Check {
	view := v.Runner.Path.View(v.snapshot)
	checks := make([]api.Check, len(view.Config.Servers))
	var asking sync.WaitGroup
	for i, server := range view.Config.Servers {
		asking.Go(func() {
			view.Cache.Invalidate(view.Principal, server)
			tools, err := view.Names(ctx, server.Key)
			checks[i] = api.Check{Topic: "server", Name: server.Key}.Verdict(fmt.Sprintf("answers, with %d tools", len(tools)), err)
			if err != nil && v.Admin {
				checks[i].Fix = cmp.Or(checks[i].Fix, "correct or disable its entry in "+server.File)
			}
		})
	}
	asking.Wait()
	return checks
}

// policy shows what mcpx policy check shows the same caller.
func (v *visit) policy(ctx context.Context) (checks []api.Check) {
	inquirer := govern.Inquirer{Path: v.Runner.Path, Loader: v.Runner.Loader, Caller: v.Caller, Origin: v.Origin}
	report, err := inquirer.Check(ctx, api.PolicyChoice{Narrowing: v.Narrowing})
	if err != nil || len(report.Sources) == 0 {
		checks = append(checks, api.Check{Topic: "policy"}.Verdict("none: every configured tool is allowed", err))
	}
	for _, source := range report.Sources {
		checks = append(checks, api.Check{Topic: "policy", Name: source.Layer}.Verdict(source.Name+" is valid", nil))
	}
	for _, lock := range report.Locks {
		checks = append(checks, api.Check{Topic: "policy", Name: "lock"}.Verdict(lock+" is valid", nil))
	}
	for _, warning := range report.Warnings {
		checks = append(checks, api.Check{Topic: "policy", Status: api.CheckWarning, Detail: warning})
	}
	return checks
}
