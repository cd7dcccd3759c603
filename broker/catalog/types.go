package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
)

// Language is one that types can be shown in.
type Language string

// Languages.
const (
	TypeScript Language = "typescript"
	Python     Language = "python"
)

// textKey names a rendering of all of a namespace's tools.
type textKey struct {
	language Language
	learned  int64
}

// Types declares namespaces and single tools, named as "ns" or "ns.tool".
func (v *View) Types(ctx context.Context, names []string, language Language) (string, error) {
	if language != TypeScript && language != Python {
		return "", api.Failf(api.KindUsage, "types cannot be shown in %s", quote(string(language))).WithHint("the languages are typescript and python")
	}
	if len(names) == 0 {
		return "", api.Failf(api.KindUsage, "name a namespace, or a tool as namespace.tool").WithHint("%s", v.noSuchServer("").Hint)
	}
	type choice struct {
		section
		whole  bool
		picked []*Tool
	}
	var choices []choice
	for _, name := range names {
		namespace, member := v.split(name)
		s, err := v.section(ctx, namespace)
		if err != nil {
			return "", err
		}
		at := slices.IndexFunc(choices, func(c choice) bool { return c.server == s.server })
		if at < 0 {
			at, choices = len(choices), append(choices, choice{section: s})
		}
		switch c, tool := &choices[at], s.find(member); {
		case member == "":
			c.whole = true
		case !slices.Contains(s.tools, tool):
			return "", asUsage(s.noSuchTool(member))
		case !slices.Contains(c.picked, tool):
			c.picked = append(c.picked, tool)
		}
	}
	var parts []string
	for _, c := range choices {
		if c.whole {
			all := c.texts.get(textKey{language, c.learned.Load()}, func() string { return language.declare(c.namespace, c.tools) })
			parts = append(parts, language.comment(c.server.Prelude)+language.comment(schema.OneLine(c.listing.Instructions, 2000))+all)
		} else {
			parts = append(parts, language.comment(c.server.Prelude)+language.declare(c.namespace, c.picked))
		}
	}
	return strings.Join(parts, "\n"), nil
}

func (l Language) comment(text string) string {
	mark := "// "
	if l == Python {
		mark = "# "
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(mark + schema.OneLine(line, len(line)) + "\n")
	}
	return out.String()
}

func (l Language) declare(namespace string, tools []*Tool) string {
	if l == Python {
		return declarePython(namespace, tools)
	}
	return declareTypeScript(namespace, tools)
}

func (t *Tool) doc() string { return schema.OneLine(cmp.Or(t.Description, t.Title), 4000) }

func declareTypeScript(namespace string, tools []*Tool) string {
	var out strings.Builder
	opening, closing := "declare const %s: {\n", "};\n"
	if isTaken(namespace) {
		opening, closing = "declare namespace tools { const %s: {\n", "} }\n"
	}
	fmt.Fprintf(&out, opening, namespace)
	ts := schema.NewTypeScript(namespace)
	for _, tool := range tools {
		result, observed := tool.result()
		mark := ""
		if observed {
			mark = observedMark
		}
		fmt.Fprintf(&out, "%s  %s(%s): Promise<%s%s>;\n", tool.docComment(), schema.Key(tool.member), tool.parameter(ts), mark, ts.Type(result, "  "))
	}
	return out.String() + closing + ts.Definitions()
}

func (t *Tool) docComment() string {
	if doc := t.doc(); doc != "" {
		return "  " + schema.Comment(doc) + "\n"
	}
	return ""
}

// parameter is the parameter list of the tool's function.
func (t *Tool) parameter(ts *schema.TypeScript) string {
	switch input := t.parsed().input; {
	case input.Empty():
		return ""
	case input.Omittable():
		return "args?: " + ts.Type(input, "  ")
	default:
		return "args: " + ts.Type(input, "  ")
	}
}

func declarePython(namespace string, tools []*Tool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# await tools.%s.NAME(...)\n", namespace)
	py := schema.NewPython(namespace)
	for _, tool := range tools {
		name := schema.PythonName(api.Identifier(tool.Name))
		if name != tool.member {
			fmt.Fprintf(&out, "# tools.%s[%s]\n", namespace, schema.Quote(tool.Name))
		}
		parameters, docs := py.Parameters(tool.parsed().input, tool.Name)
		result, observed := tool.result()
		if fmt.Fprintf(&out, "async def %s(%s) -> %s:", name, parameters, py.Type(result, tool.Name+" result")); observed {
			out.WriteString("  # as observed")
		}
		doc := strings.TrimSpace(strings.Join(slices.Insert(docs, 0, tool.doc()), "\n    "))
		fmt.Fprintf(&out, "\n    \"\"\"%s \"\"\"\n", strings.NewReplacer(`\`, `\\`, `"""`, `\"\"\"`).Replace(doc))
	}
	return out.String() + py.Definitions()
}
