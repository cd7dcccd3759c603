package imagetest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpx.dev/mcpx/isolate/testkit"
)

// The account that a Registry asks for.
const (
	User     = "tester"
	Password = "registry-password"
	htpasswd = "tester:$2y$04$VNO/zt30VseGxijbK0JgCuaVw1Vwk5TaTCwokY1UEW9l2TvW6dCpq"
)

// Registry is the address of a running docker-registry, on loopback.
type Registry string

// StartRegistry runs a registry until the test ends.
func StartRegistry(t testing.TB) Registry {
	t.Helper()
	dir := t.TempDir()
	config := fmt.Sprintf(`{version: 0.1, storage: {filesystem: {rootdirectory: %q}}, http: {addr: "127.0.0.1:0"},
  auth: {htpasswd: {realm: test, path: %q}}, log: {accesslog: {disabled: true}}}`, filepath.Join(dir, "data"), filepath.Join(dir, "users"))
	must(0, os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "users"), []byte(htpasswd), 0o600))
	cmd := exec.CommandContext(t.Context(), testkit.Peer(t, "docker-registry"), "serve", filepath.Join(dir, "config.yml"))
	log := must(cmd.StderrPipe())
	must(0, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(log, &said)); lines.Scan(); {
		if _, rest, found := strings.Cut(lines.Text(), "listening on "); found {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			address, _, _ := strings.Cut(rest, `"`)
			return Registry(address)
		}
	}
	t.Fatalf("the registry did not start:\n%s", &said)
	return ""
}

// Push uploads an image, and gives its full name.
func (r Registry) Push(t testing.TB, image *Image, repository, tag string) string {
	t.Helper()
	base, top := fmt.Sprintf("http://%s/v2/%s", r, repository), image.Top()
	for sum, blob := range image.Blobs {
		upload := send(t, http.MethodPost, base+"/blobs/uploads/", "", nil)
		send(t, http.MethodPut, upload.Get("Location")+"&digest="+sum.String(), "application/octet-stream", blob)
	}
	send(t, http.MethodPut, base+"/manifests/"+tag, top.MediaType, image.Blobs[top.Digest])
	return fmt.Sprintf("%s/%s:%s", r, repository, tag)
}

func send(t testing.TB, method, url, contentType string, body []byte) http.Header {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body)))
	request.SetBasicAuth(User, Password)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s: %s", method, url, response.Status, must(io.ReadAll(response.Body)))
	}
	return response.Header
}
