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
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/limits"
)

// Request is an HTTP request whose caller is known.
type Request struct {
	*http.Request
	who
	w http.ResponseWriter
}

// A request's body holds a script and its inputs, in base64.
const maxBody = 192 * limits.MiB

const (
	smallBody = 16 * limits.KiB
	// A body with no Content-Length is counted as this long, so it may be no longer.
	maxUnannounced = 4 * limits.MiB
)

// buffer counts a large body against the caller's quota, until give is called.
func (d *Door) buffer(r *Request) (give func(), err error) {
	size := r.ContentLength
	if size < 0 {
		size = maxUnannounced
		r.Body = http.MaxBytesReader(r.w, r.Body, size)
	}
	if size < smallBody || size > maxBody {
		return func() {}, nil // the latter is refused unread
	}
	p, err := d.Runner.Loader.Policy(r.Origin, api.Narrowing{}, "")
	if err != nil {
		return nil, err
	}
	give, err = d.Ledger.Take((&call.Snapshot{Caller: r.Caller, Policy: p}).Subject(), limits.Buffered, size)
	if err != nil {
		return nil, call.Describe(err, api.KindLimit)
	}
	return give, nil
}

func (r *Request) decode(in any) error {
	if r.Method == http.MethodGet && r.ContentLength <= 0 {
		return r.decodeQuery(reflect.ValueOf(in).Elem())
	}
	// Reading to the end is also what makes net/http notice a client that hangs up.
	var body []byte
	var err error = &http.MaxBytesError{Limit: maxBody}
	if r.ContentLength <= maxBody {
		body, err = io.ReadAll(r.Body)
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return statusError{http.StatusRequestEntityTooLarge,
			api.Failf(api.KindUsage, "the request is larger than %s", limits.FormatSize(tooLarge.Limit)).WithHint("send less, with a Content-Length")}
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
