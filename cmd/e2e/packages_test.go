//go:build peers

package e2e

import (
	"archive/tar"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/images"
	"mcpx.dev/mcpx/images/imagetest"
)

// imageOfHostRuntime packs the files that the host's runtime needs, as a Dockerfile would have installed them.
func imageOfHostRuntime(t *testing.T, runtime string, packages map[string]string) []byte {
	root, err := images.Root(images.Request{Runtime: runtime, Path: os.Getenv("PATH")})
	if err != nil {
		t.Fatal(err)
	}
	entries := []imagetest.Entry{imagetest.Link(tar.TypeSymlink, "bin", "/runtime/bin")}
	for _, mount := range root.Mounts {
		if mount.Source == "" || strings.Contains(mount.Target, "zoneinfo") {
			continue
		}
		_ = filepath.WalkDir(mount.Source, func(file string, entry fs.DirEntry, _ error) error {
			name := entry.Name()
			if name == "test" || name == "site-packages" || name == "__pycache__" || strings.HasPrefix(name, "config-") {
				return fs.SkipDir
			}
			if content, err := os.ReadFile(file); err == nil {
				entries = append(entries, imagetest.File(mount.Target[1:]+strings.TrimPrefix(file, mount.Source), 0o755, string(content)))
			}
			return nil
		})
		if strings.HasPrefix(mount.Target, "/runtime/lib/python3") {
			for _, installed := range []string{"site-packages", "dist-packages"} { // the second is Debian's
				entries = append(entries, imagetest.File(path.Join(mount.Target[1:], installed, "greeting.py"), 0o644, "word = 'hello'"))
			}
		}
	}
	for name, content := range packages {
		entries = append(entries, imagetest.File(name, 0o644, content))
	}
	config := ocispec.ImageConfig{WorkingDir: "/app", Env: []string{"PATH=/runtime/bin", images.LibraryPath, "PYTHONPLATLIBDIR=lib"}}
	return imagetest.New(ocispec.Image{Config: config}, imagetest.Tar(entries...)).Archive("mine:1")
}

func TestPeerRuntimesImportAnImagesPackages(t *testing.T) {
	eachRuntime(t, allRuntimes, func(t *testing.T, runtime string) {
		b := testbed.New(t)
		b.Must("images", "import", b.Write("image.tar", string(imageOfHostRuntime(t, runtime, map[string]string{
			"app/node_modules/greeting/package.json":      `{"name": "greeting", "type": "module", "exports": {"import": "./main.js"}}`,
			"app/node_modules/greeting/main.js":           `export const word = "hello"`,
			"runtime/lib/node_modules/shout/package.json": `{"name": "shout", "main": "index.js"}`,
			"runtime/lib/node_modules/shout/index.js":     `module.exports = (text) => text.toUpperCase()`,
		}))))
		script := inLanguage(runtime, `import {word} from "greeting"; import shout from "shout"; require("shout")(shout(word))`, "from greeting import word\nword.upper()")
		if got := b.Value(script, "--runtime", runtime, "--image", "mine:1"); got != `"HELLO"` {
			t.Errorf("got %s", got)
		}
	})
}
