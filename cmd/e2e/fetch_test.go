package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

const fetchToken = "token-that-no-script-sees"

// fetchMock answers with the request that it got, or redirects as its query says.
func fetchMock(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Query().Has("to"):
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusSeeOther)
		case r.URL.Path == "/raw":
			_, _ = w.Write(body)
		case r.URL.Path == "/binary":
			fmt.Fprint(w, "\xff", r.Header.Get("Authorization"))
		default:
			if strings.Contains(r.URL.Path, "missing") {
				w.WriteHeader(http.StatusNotFound)
			}
			w.Header().Set("X-Auth", r.Header.Get("Authorization"))
			_ = json.NewEncoder(w).Encode(map[string]string{
				"request": r.Method + " " + r.RequestURI, "auth": r.Header.Get("Authorization"), "type": r.Header.Get("Content-Type"), "body": string(body),
			})
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// fetchBed grants API, with a token, and OPEN, without. OTHER is not granted.
func fetchBed(t *testing.T) (b *testbed.Bed, flags []string) {
	own, open := fetchMock(t), fetchMock(t)
	b = testbed.New(t).Config(testbed.Object{"fetch": testbed.Object{
		own: testbed.Object{"auth": testbed.Object{"type": "bearer", "token": "${API_TOKEN}"}}, open: testbed.Object{},
	}})
	b.Env = append(b.Env, "API_TOKEN="+fetchToken)
	return b, []string{"--env", "API=" + own, "--env", "OPEN=" + open, "--env", "OTHER=" + fetchMock(t)}
}

func fetchCases(t *testing.T, runtime string) {
	b, flags := fetchBed(t)
	const concealed = `"Bearer [redacted:API_TOKEN]"`
	for _, c := range [][2]string{
		{`const r = await fetch(env.API + "/a?b=c"); [r.ok, r.status, r.headers.get("X-Auth"), (await r.json()).auth]`, `[true,200,` + concealed + `,` + concealed + `]`},
		{`const r = await fetch(new URL("/missing", env.API)); [r.ok, r.status, r.statusText, r.headers.get("none")]`, `[false,404,"Not Found",null]`},
		{`(await fetch(env.OPEN, {method: "post", body: new URLSearchParams({a: "b c"}), headers: new Headers({Authorization: "mine"})})).json()`,
			`{"auth":"mine","body":"a=b+c","request":"POST /","type":"application/x-www-form-urlencoded;charset=UTF-8"}`},
		{`[...await (await fetch(env.API + "/raw", {method: "PUT", body: new Uint8Array([0, 255])})).bytes()]`, `[0,255]`},
		{`(await fetch(env.API + "/raw", {method: "PUT", body: '{"id":1234567890123456789}'})).json()`, `{"id":1234567890123456789}`},
		{`(await (await fetch(env.API + "/binary")).text()).slice(1)`, concealed},
		{`const r = await fetch(env.API + "?to=" + env.OPEN + "/next", {method: "POST", body: "x", headers: {authorization: "mine"}}); [r.redirected, await r.json()]`,
			`[true,{"auth":"","body":"","request":"GET /next","type":""}]`},
		{`(await fetch(env.API + "?to=/next", {redirect: "manual"})).headers.get("location")`, `"/next"`},
		{`await fetch(env.API + "?to=" + env.OTHER).catch(e => e.kind)`, `"denied"`},
		{`await fetch(env.API, {method: "POST", body: {a: 1}}).catch(e => e.message.endsWith("JSON.stringify"))`, `true`},
		{`await fetch(env.API, {signal: AbortSignal.abort("stop")}).catch(e => e)`, `"stop"`},
	} {
		if got := b.Value(c[0], append(flags, "--runtime", runtime)...); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestFetch(t *testing.T) {
	t.Parallel()
	fetchCases(t, "quickjs")
}

func TestFetchIsACallLikeAnyOther(t *testing.T) {
	t.Parallel()
	b, flags := fetchBed(t)
	b.Write(b.Home+"/.config/mcpx/policy.yaml", "version: 1\nrules:\n  - {name: no-admin, tools: [http.fetch], when: 'args.path.startsWith(\"/admin\")', effect: deny}\n")

	result := b.Exec(`await fetch(env.API + "/ok"); await fetch(env.API + "?to=/x/../%2561dmin")`, flags...)
	if got := api.SummarizeCalls(result.Calls); got != "http.fetch ok (2 times), http.fetch denied" || !strings.Contains(result.Error, "no-admin") {
		t.Errorf("got %s: %s", got, result.Error)
	}
	if result := b.Exec(`await fetch(env.API + "?to=/next")`, append(flags, "--max-calls", "1")...); result.ExitCode != api.ExitLimit {
		t.Errorf("a redirect was not counted: %+v", result)
	}
	if log := b.Must("audit", "log", "--json"); !strings.Contains(log, `/ok"`) || strings.Contains(log, fetchToken) {
		t.Errorf("the audit log is %s", log)
	}
}
