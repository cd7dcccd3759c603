package httpdoor

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"mcpx.dev/mcpx/broker/api"
)

func TestAnMCPSessionDoesNotKeepAGroupThatItsUserHasLeft(t *testing.T) {
	opened := who{Caller: api.Caller{Principal: "uid:0", User: "root", Groups: []string{"since-left"}}}
	ctx := context.WithValue(t.Context(), connKey{}, &innerConn{who: opened})
	r := &Request{Request: httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/exec", nil)}
	if _, err := new(Door).identify(r); err != nil || r.Caller.Principal != "uid:0" || slices.Contains(r.Caller.Groups, "since-left") {
		t.Errorf("%+v, %v", r.Caller, err)
	}
}
