package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

func TestOpenAPIIsANamespace(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	const description = "openapi: 3.1.0\ninfo: {title: Pets, version: '1'}\npaths:\n  /pets/{id}:\n" +
		"    parameters: [{name: id, in: path, schema: {type: string}}]\n    get: {operationId: getPet}\n"
	b.Servers(testbed.Object{"pets": testbed.Object{
		"openapi": b.Write("pets.yaml", description), "baseUrl": fetchMock(t) + "/v1", "auth": testbed.Object{"type": "bearer", "token": fetchToken},
	}})
	if got := b.Value(`const r = await pets.getPet({id: "a/b"}); [r.request, r.auth.slice(0, 17), r.raw._meta["dev.mcpx/http"].status]`); got != `["GET /v1/pets/a%2Fb","Bearer [redacted:",200]` {
		t.Errorf("got %s", got)
	}
	if got := b.Value(`pets.getPet({id: "missing"}).catch(e => [e instanceof ToolError, e.message.slice(0, 20), e.raw.structuredContent.request])`); got != `[true,"HTTP 404 Not Found: ","GET /v1/pets/missing"]` {
		t.Errorf("got %s", got)
	}

	b.Write("pets.yaml", description+"    delete: {operationId: deletePet}\n")
	b.Value(`pets.deletePet({id: "1"})`)
	policy := b.Write("read-only.yaml", "version: 1\nrules:\n  - {name: read-only, tools: ['*'], when: '!annotations.readOnlyHint', effect: deny}\n")
	if result := b.Exec(`await pets.getPet({id: "1"}); await pets.deletePet({id: "1"})`, "--policy", policy); api.SummarizeCalls(result.Calls) != "pets.getPet ok, pets.deletePet denied" {
		t.Errorf("got %+v", result)
	}
}

func TestRegistryAddShowsPinsAndRefers(t *testing.T) {
	t.Parallel()
	const entry = `{"server": {"name": "io.example/weather", "description": "Forecasts", "version": "1.2.0", "packages": [{
		"registryType": "npm", "identifier": "@example/weather", "version": "1.2.3", "transport": {"type": "stdio"},
		"environmentVariables": [{"name": "API_KEY", "isRequired": true, "isSecret": true}]}]}}`
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v0.1/servers" {
			fmt.Fprintf(w, `{"servers": [%s]}`, entry)
		} else {
			fmt.Fprint(w, entry)
		}
	}))
	defer registry.Close()
	b := testbed.New(t)
	b.Env = append(b.Env, "MCPX_REGISTRY="+registry.URL)
	if got := b.Must("registry", "search", "weather"); !strings.Contains(got, "io.example/weather  1.2.0    Forecasts") {
		t.Errorf("got %s", got)
	}

	add := []string{"servers", "add", "--from-registry", "io.example/weather"}
	out := b.Run(add...)
	if _, err := os.Stat(b.Project + "/.mcpx.json"); err == nil || out.Code != 2 || !strings.Contains(out.Stderr, "@example/weather@1.2.3") || !strings.Contains(out.Stderr, "--yes") {
		t.Fatalf("unasked, got %+v", out)
	}
	if got := b.Must(append(add, "--yes")...); !strings.Contains(got, "mcpx secret set io.example_weather.API_KEY") {
		t.Errorf("got %s", got)
	}
	if written, _ := os.ReadFile(b.Project + "/.mcpx.json"); !strings.Contains(string(written), `"${secret:io.example_weather.API_KEY}"`) {
		t.Errorf("wrote %s", written)
	}
	if got := b.Must("servers", "list"); !strings.Contains(got, "npx -y @example/weather@1.2.3") || strings.Contains(got, "untrusted") {
		t.Errorf("got %s", got)
	}
}
