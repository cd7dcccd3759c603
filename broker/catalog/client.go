package catalog

import (
	"context"
	"fmt"
	"strings"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/catalog/schema"
)

const clientHeader = `// Types for mcpx scripts, written by "mcpx client". mcpx supplies the values when a script runs.

`

const clientTools = `
export interface Tool<Arguments extends unknown[], Result> {
  (...args: Arguments): Promise<Result extends object ? ("raw" extends keyof Result ? Result : Result & { raw: RawResult<Result> }) : Result>;
  raw(...args: Arguments): Promise<RawResult<Result>>;
}

export declare const tools: Tools;
export default tools;
`

// Client is a TypeScript module that types every tool, and declares them and the script API as
// globals. helpers is the module that declares the script API.
func (v *View) Client(ctx context.Context, helpers string) string {
	var members, definitions, globals strings.Builder
	for _, s := range v.sections(ctx) {
		namespace := s.server.Namespace
		if s.err != nil {
			fmt.Fprintf(&members, "  // %s  %s: any;\n", s.row().Line(), namespace)
		} else {
			fmt.Fprintf(&members, "  %[1]s: %[1]s$Tools;\n", namespace)
			definitions.WriteString(s.texts.get(textKey{}, s.clientInterface))
		}
		if !isTaken(namespace) {
			fmt.Fprintf(&globals, "  const %[1]s: Tools[%[1]q];\n", namespace)
		}
	}
	// Inside "declare global" a name means the global itself, so each helper's type gets a name outside.
	for line := range strings.Lines(helpers + clientTools) {
		declaration, ok := strings.CutPrefix(line, "export declare ")
		if !ok {
			continue
		}
		parts := strings.FieldsFunc(declaration, func(r rune) bool { return strings.ContainsRune(" (:<", r) })
		kind, name := parts[0], parts[1]
		if global := fmt.Sprintf("  const %[1]s: $%[1]s;\n", name); !strings.Contains(globals.String(), global) { // overloads
			fmt.Fprintf(&definitions, "type $%[1]s = typeof %[1]s;\n", name)
			globals.WriteString(global)
		}
		if kind == "class" {
			fmt.Fprintf(&globals, "  type %[1]s = InstanceType<$%[1]s>;\n", name)
		}
	}
	return clientHeader + helpers + clientTools + "\nexport interface Tools {\n" + members.String() + "}\n\n" +
		definitions.String() + "\ndeclare global {\n" + globals.String() + "}\n"
}

// clientInterface leaves observed shapes out: a guess must not make a right script fail to compile.
func (s *shown) clientInterface() string {
	var out strings.Builder
	ts := schema.NewTypeScript(s.namespace)
	fmt.Fprintf(&out, "interface %s$Tools {\n", s.namespace)
	for _, tool := range s.tools {
		parameter := tool.parameter(ts)
		if parameter == "" {
			parameter = "args?: {[key: string]: never}"
		}
		fmt.Fprintf(&out, "%s  %s: Tool<[%s], %s>;\n", tool.docComment(), schema.Key(tool.member), parameter, ts.Type(tool.output, "  "))
		if tool.member != tool.Name {
			fmt.Fprintf(&out, "  %s: %s$Tools[%q];\n", schema.Key(tool.Name), s.namespace, api.Identifier(tool.Name))
		}
	}
	return out.String() + "}\n" + ts.Definitions() + "\n"
}
