package httpdoor

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog"
	"mcpx.dev/mcpx/broker/config/locate"
	"mcpx.dev/mcpx/images/script"
)

func init() {
	handleView(api.ListNamespaces, func(v *catalog.View, r *Request, _ api.Narrowed) ([]api.Namespace, error) {
		return v.Namespaces(r.Context()), nil
	})
	handleView(api.ListTools, func(v *catalog.View, r *Request, in api.ListQuery) (api.Found[api.Match], error) {
		return v.Tools(r.Context(), in.NS)
	})
	handleView(api.ListResources, func(v *catalog.View, r *Request, in api.ListQuery) (api.Found[api.Offer], error) {
		return v.Resources(r.Context(), in.NS)
	})
	handleView(api.ListPrompts, func(v *catalog.View, r *Request, in api.ListQuery) (api.Found[api.Offer], error) {
		return v.Prompts(r.Context(), in.NS)
	})
	handleView(api.Types, func(v *catalog.View, r *Request, in api.TypesQuery) (api.Text, error) {
		text, err := v.Types(r.Context(), in.Names, cmp.Or(catalog.Language(in.Language), catalog.TypeScript))
		return api.Text(text), err
	})
	handleView(api.TypedClient, func(v *catalog.View, r *Request, _ api.Narrowed) (api.Text, error) {
		return api.Text(v.Client(r.Context(), script.Declarations)), nil
	})
	handleView(api.Search, search)
	handleView(api.Catalog, overview)
}

// handleView registers an operation on the catalog as the request's caller may see it.
func handleView[In interface{ JSON() string }, Out any](op api.Op[In, Out], serve func(*catalog.View, *Request, In) (Out, error)) {
	handle(op, func(d *Door, r *Request, in In) (none Out, err error) {
		var narrowing api.Narrowing
		if text := in.JSON(); text != "" && json.Unmarshal([]byte(text), &narrowing, json.RejectUnknownMembers(true)) != nil {
			return none, api.Failf(api.KindUsage, "narrowing takes a JSON object of ns, allow, policies and policyVars, as a run's options do")
		}
		snapshot, err := d.snapshot(r, narrowing)
		if err != nil {
			return none, err
		}
		return serve(d.View(snapshot), r, in)
	})
}

func search(v *catalog.View, r *Request, in api.SearchQuery) (none api.Found[api.Match], err error) {
	if strings.TrimSpace(in.Words) == "" || in.Limit < 0 {
		return none, api.Failf(api.KindUsage, "a search takes some words, and a limit that is not negative").WithHint("say what the tool should do, as in: read file")
	}
	var scripts []api.Script
	if !in.ToolsOnly && r.Origin.Dir != "" {
		scripts = locate.DescribedScripts(r.Origin)
	}
	return v.Search(r.Context(), in.Words, in.Limit, scripts), nil
}

func overview(v *catalog.View, r *Request, in api.CatalogQuery) (api.Text, error) {
	if in.Budget < 0 {
		return "", api.Failf(api.KindUsage, "the budget is a number of tokens, not %d", in.Budget)
	}
	if in.Since == "" {
		return api.Text(v.Overview(r.Context(), in.Budget, in.Bias)), nil
	}
	changes, err := v.Changes(r.Context(), in.Since)
	return api.Text(changes), err
}
