//go:build peers

package store

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	dockerconfig "github.com/docker/cli/cli/config"

	it "mcpx.dev/mcpx/images/imagetest"
)

func TestPeerRegistry(t *testing.T) {
	registry, image := it.StartRegistry(t), holding("first")
	ref := registry.Push(t, image, "team/tool", "1")

	dir := t.TempDir()
	dockerconfig.SetDir(dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	write := func(name, format string, args ...any) {
		if err := os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, format, args...), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	login := func(password string) {
		write("config.json", `{"auths": {%q: {"auth": %q}}}`, registry, base64.StdEncoding.EncodeToString([]byte(it.User+":"+password)))
	}
	pull := func(ref, want string) {
		t.Helper()
		got, err := newStore(t).Get(t.Context(), ref, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer got.Close()
		wantFile(t, filepath.Join(got.Root, "file"), want)
	}
	refused := func(ref, hint string) {
		t.Helper()
		_, err := newStore(t).Pull(t.Context(), ref, nil)
		if failure, ok := errors.AsType[*pullError](err); !ok || !strings.Contains(failure.Hint(), hint) {
			t.Errorf("got %v, want a hint with %q", err, hint)
		}
	}

	refused(ref, "docker login "+string(registry))
	login("wrong")
	refused(ref, "docker login "+string(registry))
	login(it.Password)
	pull(ref, "first")
	refused(ref+"0", "check the name and the tag")

	write("config.json", `{"credHelpers": {%q: "test"}}`, registry)
	write("docker-credential-test", "#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'\n", it.User, it.Password)
	registry.Push(t, holding("second"), "team/tool", "1")
	pull(ref, "second")
	pull(ref+"@"+image.Top().Digest.String(), "first")
}
