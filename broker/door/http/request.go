package httpdoor

import (
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/limits"
)

// Request is an HTTP request whose caller is known.
type Request struct {
	*http.Request
	Caller api.Caller
	Origin api.Origin
	w      http.ResponseWriter
}

// A request's body holds a script and its inputs, in base64.
const maxBody = 192 * limits.MiB

func (r *Request) decode(in any) error {
	if r.Method == http.MethodGet {
		return r.decodeQuery(reflect.ValueOf(in).Elem())
	}
	// Reading to the end is also what makes net/http notice a client that hangs up.
	body, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return statusError{http.StatusRequestEntityTooLarge,
			api.Failf(api.KindUsage, "the request is larger than %s", limits.FormatSize(maxBody)).WithHint("send less input")}
	}
	if err == nil && len(body) > 0 {
		// A misspelt option, such as a limit or a policy, must not be dropped in silence.
		// Repeated keys in a tool's arguments are for the call path to refuse, as it does for every door.
		err = json.Unmarshal(body, in, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		err = errors.New("there is no field " + string(semantic.JSONPointer))
	} else if ok {
		err = errors.New("the value at " + strconv.Quote(string(semantic.JSONPointer)) + " has the wrong type")
	}
	if err != nil {
		return api.Failf(api.KindUsage, "cannot read the request: %v", err).WithHint("GET /v1/openapi.json describes it")
	}
	return nil
}

// queryFields gives a request type's fields by their names in a query.
func queryFields(in reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(in) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field
		}
	}
	return fields
}

func (r *Request) decodeQuery(in reflect.Value) error {
	fields := queryFields(in.Type())
	for name, texts := range r.URL.Query() {
		field, known := fields[name]
		if !known {
			return api.Failf(api.KindUsage, "%s has no parameter %q", r.URL.Path, name).WithHint("GET /v1/openapi.json describes it")
		}
		target, text := in.FieldByIndex(field.Index), texts[len(texts)-1]
		switch {
		case target.Kind() == reflect.String:
			target.SetString(text)
		case target.Type() == reflect.TypeFor[[]string]():
			target.Set(reflect.ValueOf(strings.Split(strings.Join(texts, ","), ",")))
		case json.Unmarshal([]byte(text), target.Addr().Interface()) != nil &&
			json.Unmarshal([]byte(strconv.Quote(text)), target.Addr().Interface()) != nil:
			return api.Failf(api.KindUsage, "the parameter %s takes a value of type %s, not %q", name, field.Type, text)
		}
	}
	return nil
}
