package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
)

// fingerprints has a hash of each tool's definition, and one of them all.
type fingerprints struct {
	tools map[string]string
	all   string
}

func fingerprint(tools []*Tool) fingerprints {
	hashes := make(map[string]string, len(tools))
	for _, tool := range tools {
		definition, _ := json.Marshal(tool.Tool, asWritten()) // its schemas were read as JSON
		hashes[tool.Name] = digest(definition, 6)
	}
	all, _ := json.Marshal(hashes, asWritten(), json.Deterministic(true))
	return fingerprints{hashes, digest(all, 16)}
}

// snapshot is a version of the catalog: namespace ► tool ► hash.
type snapshot map[string]map[string]string

// saveVersion names the catalog as it is now, and keeps enough to tell later what has changed.
func (v *View) saveVersion(sections []section) string {
	now := snapshot{}
	var summary []byte
	for _, s := range sections {
		now[s.namespace] = s.hashes().tools
		summary = fmt.Appendln(summary, s.namespace, s.hashes().all)
	}
	version := digest(summary, 6)
	if key := (cacheKey{v.Principal, version}); !v.Cache.disk.touch(key, versionFile) {
		v.Cache.disk.write(key, versionFile, now)
	}
	return version
}

// Changes lists the tools that were added (+), changed (~) or removed (-) since a version that
// Overview or Changes gave.
func (v *View) Changes(ctx context.Context, since string) (string, error) {
	var before snapshot
	if !v.Cache.disk.read(cacheKey{v.Principal, since}, versionFile, &before) {
		return "", api.Failf(api.KindUsage, "catalog version %s is not known", quote(since)).
			WithHint("ask for the whole catalog; its first line has the version")
	}
	sections, unlisted := listed(v.sections(ctx))
	var out strings.Builder
	for _, s := range sections {
		for _, tool := range s.tools {
			if hash, known := before[s.namespace][tool.Name]; !known {
				out.WriteString("+ " + tool.match().Line())
			} else if hash != s.hashes().tools[tool.Name] {
				out.WriteString("~ " + tool.match().Line())
			}
			delete(before[s.namespace], tool.Name)
		}
	}
	for _, row := range unlisted {
		delete(before, row.Name) // its tools are unknown, not gone
	}
	for _, namespace := range slices.Sorted(maps.Keys(before)) {
		for _, name := range slices.Sorted(maps.Keys(before[namespace])) {
			fmt.Fprintf(&out, "- %s.%s\n", namespace, schema.OneLine(name, 200))
		}
	}
	if out.Len() == 0 {
		out.WriteString("// no changes\n")
	}
	return fmt.Sprintf("// catalog %s\n%s%s", v.saveVersion(sections), api.UnlistedText(unlisted), out.String()), nil
}
