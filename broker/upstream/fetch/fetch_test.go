package fetch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
	"mcpx.dev/mcpx/broker/upstream/outbound"
)

var grants = map[string]*config.Grant{
	"https://api.example":   {Origin: "https://api.example"},
	"https://unset.example": {Unusable: errors.New("TOKEN is not set")},
}

func TestNormalForm(t *testing.T) {
	r, err := Parse(grants, []byte(`{"url": "HTTPS://API.example:443/a/../%61dmin/x y?q=a b&q=2#top", "method": "post",
		"headers": {"X-A": " 1 ", "Accept-Encoding": "br", "Content-Length": "9"}, "body": "aGk=", "base64": true}`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"url":"https://api.example/admin/x%20y?q=a%20b&q=2","method":"POST","headers":{"x-a":"1"},"body":"hi","base64":false,` +
		`"origin":"https://api.example","host":"api.example","path":"/admin/x y","query":{"q":["a b","2"]}}`
	if got, _ := r.JSON(); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	for args, want := range map[string]string{
		`"url": "http://api.example"`:                                       "does not grant http://api.example",
		`"url": "https://api.example:444"`:                                  "does not grant https://api.example:444",
		`"url": "https://www.api.example"`:                                  "does not grant https://www.api.example",
		`"url": "https://unset.example"`:                                    "TOKEN is not set",
		`"url": "/relative"`:                                                "write it in full",
		`"url": "file:///a"`:                                                "write it in full",
		`"url": "https://u:p@api.example"`:                                  "may not hold a user",
		`"url": "https://api.example/a/%2e%2e/b"`:                           `".." segment`,
		`"url": "https://api.example/a/..%2fb"`:                             `".." segment`,
		`"url": "https://api.example/a/..;/b"`:                              `".." segment`,
		`"url": "https://api.example/?a=%zz"`:                               "query is not valid",
		`"url": "https://api.example", "url": "https://api.example/b"`:      "duplicate",
		`"url": "https://api.example", "origin": "https://other.example"`:   "unknown",
		`"url": "https://api.example", "method": "trace"`:                   `"TRACE" is not allowed`,
		`"url": "https://api.example", "body": "x"`:                         "cannot have a body",
		`"url": "https://api.example", "headers": {"HOST": "b"}`:            "host is not allowed",
		`"url": "https://api.example", "headers": {"Range": "bytes=0-3"}`:   "cannot be redacted",
		`"url": "https://api.example", "headers": {"a": "1", "A": "2"}`:     "given twice",
		`"url": "https://api.example", "headers": {"a": "1\r\nb: 2"}`:       "does not allow",
		`"url": "https://api.example", "headers": {"X-HTTP-Method": "PUT"}`: "what it does",
	} {
		_, err := Parse(grants, []byte("{"+args+"}"))
		failure, ok := errors.AsType[*api.Failure](err)
		if !ok || !strings.Contains(failure.Message, want) || (failure.Kind == api.KindDenied) != strings.HasPrefix(want, "does not grant") {
			t.Errorf("%s: got %#v, want %s", args, err, want)
		}
	}
}

func TestDoSendsOneRequestWithTheGrantsCredential(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "session=1")
		w.Header().Set("Location", "/next")
		w.Header().Set("Seen", fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header["Authorization"]))
		w.WriteHeader(http.StatusFound)
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	granted := map[string]*config.Grant{server.URL: {Origin: server.URL, Auth: &config.Auth{Type: "bearer", Token: "real"}}}
	r, err := Parse(granted, fmt.Appendf(nil, `{"url": "%s/a%%2Fb?x=1", "method": "PUT", "headers": {"authorization": "mine"}, "body": "AP8=", "base64": true}`, server.URL))
	if err != nil {
		t.Fatal(err)
	}
	raw, err := r.Do(t.Context(), new(outbound.Clients), "p", 100)
	var got Response
	if err != nil || json.Unmarshal(raw, &got) != nil {
		t.Fatal(err)
	}
	if got.Status != http.StatusFound || string(got.Blob) != "\x00\xff" || got.Headers["location"] != "/next" ||
		got.Headers["seen"] != "PUT /a%2Fb?x=1 [Bearer real]" || got.Headers["set-cookie"] != "" {
		t.Errorf("got %s", raw)
	}
}

// What policy judges is what is sent: the normal form is a fixed point, and agrees with its parts.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"/a/../b?c=d e", ":443//x", "/%2F/é?;", "@other.example", "/a\\b#c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		parse := func(address string) (*Request, error) {
			args, _ := json.Marshal(map[string]string{"url": address})
			return Parse(grants, args)
		}
		first, err := parse("https://api.example" + rest)
		if err != nil {
			return
		}
		sent, err := url.Parse(first.URL)
		if err != nil || sent.Host != "api.example" || sent.Path != first.Path || sent.String() != first.URL {
			t.Fatalf("%+v is sent as %v (%v)", first, sent, err)
		}
		if second, err := parse(first.URL); err != nil || second.URL != first.URL {
			t.Fatalf("%s became %+v (%v)", first.URL, second, err)
		}
	})
}
