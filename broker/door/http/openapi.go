package httpdoor

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpx.dev/mcpx/broker/api"
)

const openAPIPath = "/v1/openapi.json"

func init() {
	handleRaw(http.MethodGet, openAPIPath, "Describe this API", func(_ *Door, r *Request) error {
		description, err := describeAPI()
		if err == nil {
			r.reply(http.StatusOK, description)
		}
		return err
	})
}

type object = map[string]any

// describer makes the OpenAPI description from the routes themselves, so that the two cannot drift apart.
type describer struct {
	schemas object
	err     error
}

func describeAPI() (object, error) {
	d := &describer{schemas: object{}}
	paths := map[string]object{}
	for _, known := range routes {
		if !strings.HasPrefix(known.path, "/v1/") {
			continue
		}
		if paths[known.path] == nil {
			paths[known.path] = object{}
		}
		paths[known.path][strings.ToLower(known.method)] = d.operation(known)
	}
	return object{
		"openapi":    "3.1.0",
		"info":       object{"title": "mcpx", "version": api.Version},
		"paths":      paths,
		"components": object{"schemas": d.schemas},
	}, d.err
}

func (d *describer) operation(known route) object {
	content := object{}
	switch {
	case known.out == nil:
		content["*/*"] = object{}
	case known.out == reflect.TypeFor[api.Text]():
		content["text/plain"] = object{"schema": object{"type": "string"}}
	case known.streams:
		content["application/x-ndjson"] = d.media(known.out)
	default:
		content["application/json"] = d.media(known.out)
	}
	if known.out == reflect.TypeFor[api.Result]() {
		content["application/x-ndjson"], content["text/event-stream"] = d.media(reflect.TypeFor[api.Frame]()), d.media(reflect.TypeFor[api.Frame]())
		content["text/plain"] = object{"schema": object{"type": "string"}}
	}
	parameters := []object{{"name": api.HeaderSession, "in": "header", "schema": object{"type": "string"}}}
	if _, name, found := strings.Cut(strings.TrimSuffix(known.path, "}"), "{"); found {
		parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	operation := object{
		"operationId": strings.ToLower(known.method) + api.Identifier(strings.TrimPrefix(known.path, "/v1")),
		"summary":     known.summary,
		"responses": object{
			"200":     object{"description": "Done", "content": content},
			"default": object{"description": "Refused", "content": object{"application/json": d.media(reflect.TypeFor[api.Refusal]())}},
		},
	}
	if known.method == http.MethodGet {
		fields := queryFields(known.in)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			parameters = append(parameters, object{"name": name, "in": "query", "schema": d.schema(fields[name].Type)})
		}
	} else {
		operation["requestBody"] = object{"content": object{"application/json": d.media(known.in)}}
	}
	operation["parameters"] = parameters
	return operation
}

func (d *describer) media(t reflect.Type) object {
	if t.Name() == "" || strings.Contains(t.Name(), "[") { // a generic type has no name that OpenAPI allows
		return object{"schema": d.schema(t)}
	}
	d.schemas[t.Name()] = d.schema(t)
	return object{"schema": object{"$ref": "#/components/schemas/" + t.Name()}}
}

func (d *describer) schema(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[api.Amount]():      {Types: []string{"string", "number"}},
	}})
	if err != nil {
		d.err = err
	}
	return schema
}
