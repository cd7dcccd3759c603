package registry

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mcpx.dev/mcpx/credentials"
)

func listing(name, status string) string {
	return fmt.Sprintf(`{"server": {"name": %q, "description": "Reads Mail", "version": "1"}, "_meta": {"io.modelcontextprotocol.registry/official": {"status": %q}}}`, name, status)
}

func serve(t *testing.T) Client {
	replies := map[string]string{
		"?limit=100&search=a&version=latest":                       `{"servers": [` + listing("x/a1", "active") + "," + listing("x/a2", "deleted") + `], "metadata": {"nextCursor": "x/a2:1+b"}}`,
		"?cursor=x%2Fa2%3A1%2Bb&limit=100&search=a&version=latest": `{"servers": [], "metadata": {"nextCursor": "c"}}`,
		"?cursor=c&limit=100&search=a&version=latest":              `{"servers": [` + listing("x/a3", "deprecated") + `], "metadata": {"nextCursor": null, "count": 1}}`,
		"?limit=100&search=none&version=latest":                    `{"servers": null}`,
		"?limit=100&search=loop&version=latest":                    `{"servers": [], "metadata": {"nextCursor": "c"}}`,
		"?cursor=c&limit=100&search=loop&version=latest":           `{"servers": [], "metadata": {"nextCursor": "c"}}`,
		"?limit=100&search=page&version=latest":                    `<html>`,
		"/x%2Fa1/versions/latest":                                  listing("x/a1", "active"),
		"/x%2Fa1/versions/1.0%2Bb":                                 listing("x/a1", "active"),
		"/x%2Fa2/versions/latest":                                  listing("x/a2", "deleted"),
		"/x%2Fswapped/versions/latest":                             listing("x/a1", "active"),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, known := replies[strings.TrimPrefix(r.RequestURI, "/v0.1/servers")]
		if !known {
			w.WriteHeader(http.StatusNotFound)
			reply = `{"title": "Not Found", "status": 404, "detail": "Server not found"}`
		}
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(server.Close)
	return Client{URL: server.URL + "/"}
}

func TestSearch(t *testing.T) {
	client := serve(t)
	for _, c := range []struct {
		words string
		limit int
		want  string
	}{
		{"a mail", 0, "[x/a1 active x/a3 deprecated]"}, {"a", 1, "[x/a1 active]"}, {"a calendar", 0, "[]"}, {"none", 0, "[]"},
		{"loop", 0, "go round in a circle"}, {"page", 0, "is not a registry's"},
	} {
		servers, err := client.Search(t.Context(), strings.Fields(c.words), c.limit)
		var names []string
		for _, server := range servers {
			names = append(names, server.Name, server.Status)
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, c.want) || (err == nil) != strings.HasPrefix(c.want, "[") {
			t.Errorf("%s: got %s, want %s", c.words, got, c.want)
		}
	}
}

func TestGet(t *testing.T) {
	client := serve(t)
	for name, want := range map[string]string{
		"x/a1": "x/a1 <nil>", "x/a1@1.0+b": "x/a1 <nil>", "x/a2": "was removed", "x/swapped": `gave "x/a1"`, "x/none": "404: Server not found",
	} {
		if server, err := client.Get(t.Context(), name); !strings.Contains(fmt.Sprint(server.Name, " ", err), want) {
			t.Errorf("%s: got %+v, %v", name, server, err)
		}
	}
}

func TestEntry(t *testing.T) {
	const npm = `"registryType": "npm", "identifier": "@x/a", "version": "1.2.3"`
	const remotes = `"remotes": [{"type": "sse", "url": "https://a.example/sse"}, {"type": "streamable-http", "url": "https://{tenant}.example/{x}",
		"variables": {"tenant": {"default": "eu"}}, "headers": [{"name": "Authorization", "value": "Bearer {key}", "isRequired": true, "isSecret": true, "variables": {"key": {}}}]}]`
	for _, c := range []struct{ server, set, want string }{
		{`"packages": [{` + npm + `, "environmentVariables": [{"name": "KEY", "isRequired": true, "isSecret": true}, {"name": "OPT"}, {"name": "D", "default": "${secret:github}"}],
			"packageArguments": [{"type": "named", "name": "--stdio"}, {"type": "named", "name": "--port", "description": "d"}, {"type": "positional", "valueHint": "dir", "isRequired": true}]}]`,
			"dir", `{"command":"npx","args":["-y","@x/a@1.2.3","--stdio","mine"],"env":{"D":"$${secret:github}","KEY":"${secret:io.x_a.KEY}"}}`},
		{`"packages": [{` + npm + `, "registryBaseUrl": "https://npm.example", "runtimeArguments": [{"type": "positional", "value": "-y"}]}]`,
			"", `{"command":"npx","args":["-y","--registry=https://npm.example","@x/a@1.2.3"]}`},
		{`"packages": [{"registryType": "mcpb"}, {"registryType": "pypi", "identifier": "a", "version": "1.0rc1"}]`, "", `{"command":"uvx","args":["a==1.0rc1"]}`},
		{`"packages": [{"registryType": "oci", "identifier": "r.example/a:1.2", "runtimeArguments": [{"type": "named", "name": "-e", "value": "T={t}", "variables": {"t": {"isRequired": true, "isSecret": true}}}]}]`,
			"", `{"image":"r.example/a:1.2","network":true,"env":{"T":"${secret:io.x_a.t}"}}`},
		{remotes, "", `{"type":"http","url":"https://eu.example/{x}","headers":{"Authorization":"Bearer ${secret:io.x_a.key}"}}`},
		{remotes, "region", `has no input "region"; it has: key, tenant`},
		{`"packages": [{` + npm + `, "environmentVariables": [{"name": "HOST", "isRequired": true, "description": "where"}]}]`, "", "needs a value for\n  HOST: where"},
		{`"packages": [{"registryType": "npm", "identifier": "a", "version": "latest"}]`, "", "not an exact one"},
		{`"packages": [{"registryType": "npm", "identifier": "a", "version": "1.2"}]`, "", "not an exact one"},
		{`"packages": [{"registryType": "npm", "identifier": "someone/repo", "version": "1.2.3"}]`, "", "not a package's"},
		{`"packages": [{"registryType": "oci", "identifier": "r.example:5000/a"}]`, "", "not an exact version"},
		{`"packages": [{"registryType": "oci", "identifier": "a:1", "runtimeArguments": [{"type": "named", "name": "--privileged"}]}]`, "", `Docker's option "--privileged"`},
		{`"packages": [{` + npm + `, "transport": {"type": "sse"}}]`, "", "started by hand"},
	} {
		var server Server
		if err := json.Unmarshal([]byte(`{"name": "io.x/a", `+c.server+`}`), &server); err != nil {
			t.Fatal(err)
		}
		given := map[string]string{c.set: "mine"}
		delete(given, "")
		entry, err := server.Entry(given, false)
		got, _ := json.Marshal(entry)
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), c.want) {
			t.Errorf("%s\n got %s\nwant %s", c.server, got, c.want)
		}
	}
}

// Whatever a publisher writes, the only secrets that it can refer to are its own.
func FuzzInputs(f *testing.F) {
	for _, seed := range [][2]string{{"${secret:a}", ""}, {"${d}", "{HOME}"}, {"{d}{HOME}", "$"}, {"$${s}$${a}", "${"}, {"{d}{d}", "{A}$"}, {"{e}{d}", "{A}"}, {"${e}{A}", ""}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, value, fallback string) {
		variables := map[string]Input{"d": {Default: fallback}, "e": {Value: fallback}, "s": {IsSecret: true, IsRequired: true}}
		written, _ := newFiller("io.x/a", nil).value("v", Input{Value: value, Default: fallback, Variables: variables})
		_, _ = credentials.Expand(written, func(ref credentials.Reference) (string, bool, error) {
			if ref.String() != "${secret:io.x_a.s}" {
				t.Fatalf("%q refers to %s", written, ref)
			}
			return "", true, nil
		})
	})
}
