package openapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	v3 "github.com/pb33f/libopenapi/datamodel/high/v3"
	"github.com/pb33f/libopenapi/orderedmap"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream/adapt"
	"mcpx.dev/mcpx/broker/upstream/outbound"
)

// operation is all that a call needs. It holds nothing of the parsed description, which is far larger.
type operation struct {
	*endpoint
	method, path string
	parameters   []parameter
	body         *body
	accept       string
}

// bodyArgument holds the request's body; parameters are arguments under their own names.
const bodyArgument = "body"

// toolmaker turns a description's operations into tools.
type toolmaker struct {
	server          *config.Server
	endpoint        *endpoint
	inputs, outputs *schemas
}

func (d *document) tools(server *config.Server, at *endpoint) (tools []adapt.Tool) {
	if d.Paths == nil {
		return nil
	}
	m := toolmaker{server: server, endpoint: at, inputs: newSchemas(d.root, true), outputs: newSchemas(d.root, false)}
	var routes []string
	claims := map[string]int{}
	for path, item := range d.Paths.PathItems.FromOldest() {
		for method, described := range item.GetOperations().FromOldest() {
			// TRACE would hand the credential back.
			if method != "trace" && strings.HasPrefix(path, "/") {
				tool := m.tool(&operation{endpoint: at, method: strings.ToUpper(method), path: strings.Clone(path)}, item, described)
				tools, routes = append(tools, tool), append(routes, identifier(method+path))
				claims[tool.Name]++
			}
		}
	}
	taken := map[string]bool{}
	for i := range tools {
		// An ID that two operations claim goes to neither, so that their order decides nothing.
		if tools[i].Name == "" || claims[tools[i].Name] > 1 {
			tools[i].Name = routes[i]
		}
		tools[i].Name = unique(taken, tools[i].Name)
	}
	return tools
}

func (m *toolmaker) tool(op *operation, item *v3.PathItem, described *v3.Operation) adapt.Tool {
	tool := adapt.Tool{Call: op.call}
	if described.OperationId != "" {
		tool.Name = identifier(described.OperationId)
	}
	tool.Description = describe(op, described)
	tool.Annotations = annotations(op.method)

	input := &fragment{json: []byte(`{"type":"object","additionalProperties":false,"properties":{`)}
	required := []string{}
	taken := map[string]bool{bodyArgument: described.RequestBody != nil}
	for _, p := range m.parameters(item, described) {
		made, schema := newParameter(p)
		if made.argument = made.name; taken[made.name] {
			made.argument = made.in + "_" + made.name
		}
		made.argument = unique(taken, made.argument)
		made.types = m.inputs.types(schema)
		input.key(made.argument)
		m.inputs.write(input, schema, p.Description)
		op.parameters, tool.Parameters = append(op.parameters, made), append(tool.Parameters, made.argument)
		if made.required {
			required = append(required, made.argument)
		}
	}
	if request := described.RequestBody; request != nil && orderedmap.Len(request.Content) > 0 {
		input.key(bodyArgument)
		op.body, tool.Parameters = m.body(input, request), append(tool.Parameters, bodyArgument)
		if op.body.required {
			required = append(required, bodyArgument)
		}
	}
	names, _ := json.Marshal(required)
	input.write(`},"required":` + string(names) + "}")
	tool.InputSchema = m.inputs.standalone(input)
	op.accept, tool.OutputSchema = m.output(described.Responses)
	return tool
}

// parameters gives those that a script may set: the path's, unless the operation restates them, and the operation's.
func (m *toolmaker) parameters(item *v3.PathItem, described *v3.Operation) []*v3.Parameter {
	inherited := slices.DeleteFunc(slices.Clone(item.Parameters), func(p *v3.Parameter) bool {
		return slices.ContainsFunc(described.Parameters, func(own *v3.Parameter) bool { return own.Name == p.Name && own.In == p.In })
	})
	return slices.DeleteFunc(append(inherited, described.Parameters...), m.isWithheld)
}

func (m *toolmaker) isWithheld(p *v3.Parameter) bool {
	if auth := m.server.Auth; auth != nil && auth.Type == p.In && strings.EqualFold(auth.Name, p.Name) {
		return true
	}
	if p.In != "header" {
		return p.In != "path" && p.In != "query" && p.In != "cookie"
	}
	for configured := range m.server.Headers {
		if strings.EqualFold(configured, p.Name) {
			return true
		}
	}
	managed, err := outbound.CheckHeader(p.Name, "")
	return managed || err != nil || slices.Contains([]string{"accept", "content-type", "authorization"}, strings.ToLower(p.Name))
}

// output gives the media type to ask for and, if every success is JSON, the schema of the result.
func (m *toolmaker) output(responses *v3.Responses) (accept string, schema []byte) {
	if responses == nil {
		return "", nil
	}
	var options []*fragment
	typed := true
	for code, response := range responses.Codes.FromOldest() {
		if !strings.HasPrefix(code, "2") {
			continue
		}
		option := &fragment{}
		if mediaType, content := prefer(response.Content); content == nil {
			option.write(`{"const":""}`)
		} else if isJSON(mediaType) {
			accept = cmp.Or(accept, mediaType)
			m.outputs.write(option, nodeOf(content.Schema), "")
		} else {
			typed = false
		}
		if !slices.ContainsFunc(options, func(other *fragment) bool { return string(other.json) == string(option.json) }) {
			options = append(options, option)
		}
	}
	if !typed || accept == "" {
		return accept, nil
	}
	if len(options) == 1 {
		return accept, m.outputs.standalone(options[0])
	}
	either := &fragment{json: []byte(`{"anyOf":[`)}
	for _, option := range options {
		either.comma()
		either.json, either.uses = append(either.json, option.json...), append(either.uses, option.uses...)
	}
	either.write("]}")
	return accept, m.outputs.standalone(either)
}

// prefer picks JSON among media types, else the first.
func prefer(content *orderedmap.Map[string, *v3.MediaType]) (mediaType string, chosen *v3.MediaType) {
	for name, media := range content.FromOldest() {
		if chosen == nil || name == "application/json" || isJSON(name) && !isJSON(mediaType) {
			mediaType, chosen = strings.Clone(name), media
		}
	}
	if strings.Contains(mediaType, "*") && (isJSON(mediaType) || mediaType == "*/*") {
		mediaType = "application/json"
	}
	return mediaType, chosen
}

func essence(mediaType string) string {
	essence, _, _ := strings.Cut(strings.ToLower(mediaType), ";")
	return strings.TrimSpace(essence)
}

func isJSON(mediaType string) bool {
	return strings.HasSuffix(essence(mediaType), "/json") || strings.HasSuffix(essence(mediaType), "+json")
}

func annotations(method string) json.RawMessage {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return json.RawMessage(`{"readOnlyHint":true,"destructiveHint":false,"idempotentHint":true}`)
	case http.MethodPut, http.MethodDelete:
		return json.RawMessage(`{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":true}`)
	}
	return json.RawMessage(`{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":false}`)
}

func describe(op *operation, described *v3.Operation) string {
	route := op.method + " " + op.path
	if isSet(described.Deprecated) {
		route += " (deprecated)"
	}
	parts := []string{strings.TrimSpace(described.Summary), brief(described.Description), route}
	return strings.Clone(strings.Join(slices.DeleteFunc(slices.Compact(parts), func(part string) bool { return part == "" }), "\n\n"))
}

// brief keeps the first paragraph of a text, up to a length.
func brief(text string) string {
	paragraph, _, _ := strings.Cut(strings.TrimSpace(text), "\n\n")
	if cut := fmt.Sprintf("%.400s", paragraph); cut != paragraph {
		return cut + "…"
	}
	return strings.Clone(paragraph)
}

// identifier spells a name as scripts do, so that policy and scripts use one name.
func identifier(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("/{}$ ", r) })
	return strings.Clone(api.Identifier(strings.Join(words, "_")))
}

func isSet(flag *bool) bool { return flag != nil && *flag }
