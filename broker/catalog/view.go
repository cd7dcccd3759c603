package catalog

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
	"mcpx.dev/mcpx/broker/config"
)

// View is the catalog as one caller sees it. It is cheap: make one for each request.
type View struct {
	Cache     *Cache
	Principal string
	Config    *config.Config
	List      Lister
	// Visible is false for a tool that discovery must not show. Nil shows all. Such a tool still
	// resolves, so that a call to it is denied and recorded like any other.
	Visible func(server *config.Server, tool *api.Tool) bool
	// VisibleKey must differ between two views whose Visible may differ.
	VisibleKey string
}

const (
	// patience is how long discovery over all servers waits for one that is starting.
	patience = 15 * time.Second
	// trustedFor is how long a listing is taken as proof that a tool does not exist.
	trustedFor = time.Minute
)

// Server finds a server by its namespace, or by its name in the config.
func (v *View) Server(name string) (*config.Server, error) {
	if server := v.Config.Server(name); server != nil {
		return server, nil
	}
	return nil, v.noSuchServer(name)
}

// Resolve finds the tool that a script means. With an empty namespace, name is "ns.tool".
func (v *View) Resolve(ctx context.Context, namespace, name string) (*config.Server, *Tool, error) {
	if namespace == "" {
		if namespace, name = v.split(name); name == "" {
			return nil, nil, api.Failf(api.KindTool, "%s is not of the form namespace.tool", quote(namespace)).WithHint("%s", v.suggest(ctx, namespace))
		}
	}
	server := v.Config.Server(namespace)
	if server == nil {
		failure := v.noSuchServer(namespace)
		return nil, nil, failure.WithHint("%s\n%s", failure.Hint, v.suggest(ctx, namespace+" "+name))
	}
	x, err := v.index(ctx, server)
	// A server can be upgraded under an unchanged config.
	if err == nil && x.byName[name] == nil && time.Since(x.listed) > trustedFor {
		v.Cache.Invalidate(v.Principal, server)
		x, err = v.index(ctx, server)
	}
	if err != nil {
		return server, nil, err
	}
	if tool := x.find(name); tool != nil {
		return server, tool, nil
	}
	return server, nil, v.show(server, x).noSuchTool(name)
}

// split divides "ns.tool", where either part may have dots of its own, or `ns["tool"]`.
func (v *View) split(name string) (namespace, tool string) {
	if v.Config.Server("tools") == nil {
		name = strings.TrimPrefix(name, "tools.")
	}
	if namespace, quoted, ok := strings.Cut(name, `["`); ok {
		return namespace, strings.TrimSuffix(quoted, `"]`)
	}
	for i, char := range name + "." {
		if char == '.' && v.Config.Server(name[:i]) != nil {
			return name[:i], strings.TrimPrefix(name[i:], ".")
		}
	}
	namespace, tool, _ = strings.Cut(name, ".")
	return namespace, tool
}

// Listing gives all that a server offers, whatever the config and policy hide.
func (v *View) Listing(ctx context.Context, server *config.Server) (*api.Listing, error) {
	x, err := v.index(ctx, server)
	if err != nil {
		return nil, err
	}
	return x.listing, nil
}

// Names gives the names of a namespace's tools, as scripts write them.
func (v *View) Names(ctx context.Context, namespace string) ([]string, error) {
	s, err := v.section(ctx, namespace)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(s.tools))
	for i, tool := range s.tools {
		names[i] = tool.member
	}
	return names, nil
}

// index waits for a server's listing for as long as it takes.
func (v *View) index(ctx context.Context, server *config.Server) (*index, error) {
	if server.Unusable != nil {
		return nil, server.Unusable
	}
	return await(ctx, v.Cache.entry(ctx, v.Principal, server, v.List, true), server)
}

func await(ctx context.Context, e *entry, server *config.Server) (*index, error) {
	if !e.ready() {
		select {
		case <-e.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if e.err != nil {
		return nil, e.err
	}
	return e.offer.index(server), nil
}

func (e *entry) ready() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

func (v *View) show(server *config.Server, x *index) *shown {
	return x.shown.get(v.VisibleKey, func() *shown {
		return newShown(x, func(tool *api.Tool) bool { return v.Visible == nil || v.Visible(server, tool) })
	})
}

// section is one server in a view: what it shows, or else why it could not be listed.
type section struct {
	server *config.Server
	*shown
	err error
}

func (v *View) section(ctx context.Context, namespace string) (section, error) {
	server := v.Config.Server(namespace)
	if server == nil {
		return section{}, asUsage(v.noSuchServer(namespace))
	}
	x, err := v.index(ctx, server)
	if err != nil {
		return section{}, api.AsFailure(err, api.KindUnavailable)
	}
	return section{server: server, shown: v.show(server, x)}, nil
}

// sections lists every server at once. One that fails or is slow costs only its own section.
func (v *View) sections(ctx context.Context) []section {
	sections, entries := make([]section, len(v.Config.Servers)), make([]*entry, len(v.Config.Servers))
	for i, server := range v.Config.Servers {
		if sections[i] = (section{server: server, err: server.Unusable}); server.Unusable == nil {
			entries[i] = v.Cache.entry(ctx, v.Principal, server, v.List, false)
		}
	}
	for i, e := range entries {
		if e != nil {
			sections[i] = v.awaitSection(ctx, e, sections[i].server)
		}
	}
	return sections
}

func (v *View) awaitSection(ctx context.Context, e *entry, server *config.Server) section {
	if !e.ready() {
		var cancel func()
		ctx, cancel = context.WithDeadlineCause(ctx, e.started.Add(patience), fmt.Errorf("still starting after %s; ask again soon", patience))
		defer cancel()
	}
	x, err := await(ctx, e, server)
	if err != nil {
		return section{server: server, err: err}
	}
	return section{server: server, shown: v.show(server, x)}
}

// selection is the section of one namespace, or of all if none is named.
func (v *View) selection(ctx context.Context, namespace string) ([]section, error) {
	if namespace == "" {
		return v.sections(ctx), nil
	}
	s, err := v.section(ctx, namespace)
	return []section{s}, err
}

func (s section) row() api.Namespace {
	row := api.Namespace{Name: s.server.Namespace, Description: summarize(s.server.Description)}
	if s.err != nil {
		failure := api.AsFailure(s.err, api.KindUnavailable)
		if row.Error = failure.Message; failure.Hint != "" {
			row.Error += "; " + failure.Hint
		}
		row.Error = schema.OneLine(row.Error, 600)
		return row
	}
	row.Description = cmp.Or(row.Description, summarize(strings.TrimLeft(s.listing.Instructions, "# ")))
	row.Tools, row.Resources, row.Prompts = len(s.tools), len(s.listing.Resources)+len(s.listing.Templates), len(s.listing.Prompts)
	return row
}
