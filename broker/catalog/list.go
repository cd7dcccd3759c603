package catalog

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
)

// Namespaces has a row for every server.
func (v *View) Namespaces(ctx context.Context) []api.Namespace {
	rows := make([]api.Namespace, 0, len(v.Config.Servers))
	for _, s := range v.sections(ctx) {
		row := s.row()
		if row.Description == "" && row.Tools > 0 {
			row.Description = s.sample()
		}
		rows = append(rows, row)
	}
	return rows
}

// sample stands in for the description of a server that has none.
func (s section) sample() string {
	const most = 4
	var names []string
	for i := range min(most, len(s.tools)) {
		names = append(names, s.tools[i*len(s.tools)/min(most, len(s.tools))].member)
	}
	if len(s.tools) > most {
		names = append(names, "…")
	}
	return schema.OneLine(strings.Join(names, ", "), 140)
}

// Tools lists the tools of a namespace, or of all if it is empty.
func (v *View) Tools(ctx context.Context, namespace string) (api.Found[api.Match], error) {
	return collect(ctx, v, namespace, func(s section) []api.Match { return matches(s.tools) })
}

// Resources lists the resources and resource templates of a namespace, or of all if it is empty.
func (v *View) Resources(ctx context.Context, namespace string) (api.Found[api.Offer], error) {
	return collect(ctx, v, namespace, func(s section) []api.Offer {
		return s.offers(slices.Concat(s.listing.Resources, s.listing.Templates))
	})
}

// Prompts lists the prompts of a namespace, or of all if it is empty.
func (v *View) Prompts(ctx context.Context, namespace string) (api.Found[api.Offer], error) {
	return collect(ctx, v, namespace, func(s section) []api.Offer { return s.offers(s.listing.Prompts) })
}

func collect[T any](ctx context.Context, v *View, namespace string, items func(section) []T) (api.Found[T], error) {
	found := api.Found[T]{Items: []T{}}
	sections, err := v.selection(ctx, namespace)
	if err != nil {
		return found, err
	}
	sections, found.Unlisted = listed(sections)
	for _, s := range sections {
		found.Items = append(found.Items, items(s)...)
	}
	return found, nil
}

// listed parts the sections that have a listing from those that have an error.
func listed(all []section) (sections []section, unlisted []api.Namespace) {
	sections = make([]section, 0, len(all))
	for _, s := range all {
		if s.err != nil {
			unlisted = append(unlisted, s.row())
		} else {
			sections = append(sections, s)
		}
	}
	return sections, unlisted
}

func matches(tools []*Tool) []api.Match {
	found := make([]api.Match, len(tools))
	for i, tool := range tools {
		found[i] = tool.match()
	}
	return found
}

func (s section) offers(entries []json.RawMessage) []api.Offer {
	offers := make([]api.Offer, len(entries))
	for i, entry := range entries {
		_ = json.Unmarshal(entry, &offers[i]) // a field of the wrong type is left empty
		offers[i].Namespace = s.namespace
	}
	return offers
}
