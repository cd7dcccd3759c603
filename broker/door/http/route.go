package httpdoor

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
)

// route is an operation and the code that serves it. Each file registers its own in init.
type route struct {
	method, path, summary string
	admin                 bool
	in, out               reflect.Type // for the OpenAPI description; out is nil for raw content
	streams, isRun        bool
	serve                 func(*Door, *Request) error
}

var routes []route

func newRoute[In, Out any](op api.Op[In, Out], serve func(*Door, *Request, In) error) route {
	return route{
		method: op.Method, path: op.Path, summary: op.Summary, admin: op.Admin,
		in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](),
		serve: func(d *Door, r *Request) error {
			var in In
			if err := r.decode(&in); err != nil {
				return err
			}
			return serve(d, r, in)
		},
	}
}

// handle registers an operation.
func handle[In, Out any](op api.Op[In, Out], serve func(*Door, *Request, In) (Out, error)) {
	routes = append(routes, newRoute(op, func(d *Door, r *Request, in In) error {
		out, err := serve(d, r, in)
		if err == nil {
			r.reply(http.StatusOK, out)
		}
		return err
	}))
}

// handleStream registers a streaming operation. send blocks while the client does not read.
func handleStream[In, Item any](op api.Stream[In, Item], serve func(d *Door, r *Request, in In, send func(Item) error) error) {
	streaming := newRoute(api.Op[In, Item](op), func(d *Door, r *Request, in In) error {
		items := newStream(r, false)
		err := serve(d, r, in, func(item Item) error { return items.sendPaced(item) })
		if !items.close() || err == nil {
			return err
		}
		_ = http.NewResponseController(r.w).Flush() // only a chunked reply can have a trailer
		failure, _ := json.Marshal(api.AsFailure(err, api.KindUnavailable))
		r.w.Header().Set(http.TrailerPrefix+api.TrailerFailure, string(failure))
		return nil
	})
	streaming.streams = true
	routes = append(routes, streaming)
}

// handleRaw registers an operation that writes its own reply to r.w.
func handleRaw(method, path, summary string, serve func(*Door, *Request) error) {
	routes = append(routes, route{method: method, path: path, summary: summary, in: reflect.TypeFor[api.None](), serve: serve})
}

func (r *Request) reply(status int, body any) {
	header := r.w.Header()
	if text, isText := body.(api.Text); isText {
		header.Set("Content-Type", "text/plain; charset=utf-8")
		r.w.WriteHeader(status)
		_, _ = io.WriteString(r.w, string(text))
		return
	}
	header.Set("Content-Type", "application/json")
	r.w.WriteHeader(status)
	_ = api.NewEncoder(r.w).Encode(body) // a client that left has nobody to tell
}

// statusError gives a refusal a status other than its kind's.
type statusError struct {
	status int
	*api.Failure
}

func (e statusError) Unwrap() error { return e.Failure }

func (r *Request) refuse(err error) *api.Failure {
	failure := call.Describe(err, api.KindUnavailable)
	status := http.StatusBadRequest
	switch failure.Kind {
	case api.KindDenied:
		status = http.StatusForbidden
	case api.KindLimit:
		status = http.StatusTooManyRequests
	case api.KindUnavailable, api.KindCancelled:
		status = http.StatusServiceUnavailable
	}
	if chosen, ok := errors.AsType[statusError](err); ok {
		status = chosen.status
	}
	r.reply(status, api.Refusal{Error: failure.Message, Failure: failure})
	return failure
}
