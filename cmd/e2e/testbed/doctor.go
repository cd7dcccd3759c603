package testbed

import (
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
)

// Findings are what mcpx doctor said.
type Findings struct {
	api.Diagnosis
	JSON string
	t    testing.TB
}

// Doctor runs mcpx doctor, which must exit with code.
func (b *Bed) Doctor(code int, flags ...string) Findings {
	b.T.Helper()
	out := b.Run(append([]string{"doctor", "--json"}, flags...)...)
	found := Findings{Decode[api.Diagnosis](b.T, out.Stdout), out.Stdout, b.T}
	if out.Code != code || found.OK != (code == 0) {
		b.T.Fatalf("doctor should exit with %d: %+v", code, out)
	}
	return found
}

// Want asks for a check, named as in "server git", with this status and with words in its detail or its fix.
func (f Findings) Want(name string, status api.CheckStatus, words string) {
	f.t.Helper()
	for _, check := range f.Checks {
		if strings.TrimSpace(check.Topic+" "+check.Name) == name && check.Status == status && strings.Contains(check.Detail+"\n"+check.Fix, words) {
			return
		}
	}
	f.t.Errorf("no check %q is %s with %q in %s", name, status, words, f.JSON)
}
