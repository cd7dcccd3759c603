package images

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcpx.dev/mcpx/isolate"
)

// tree makes files. Content "ELF" stands for a real dynamic program, and "-> x" for a link.
func tree(t *testing.T, files map[string]string) string {
	program, err := os.ReadFile("/bin/sh")
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else if content == "ELF" {
			err = errors.Join(err, os.WriteFile(path, program, 0o755))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o755))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

const telltale = "#!/bin/sh\ntouch \"$0.ran\"\n"

func TestFindsTheProgramBehindAWrapperWithoutRunningIt(t *testing.T) {
	dir := tree(t, map[string]string{
		"project/node": telltale,
		"real/node":    "ELF",

		"pyenv/shims/python3": telltale, "pyenv/version": "3.11.7\r\n",
		"pyenv/versions/3.11.7/bin/python3": "-> python3.11", "pyenv/versions/3.11.7/bin/python3.11": "ELF",
		"pyenv/versions/3.11.7/lib/python3.11/encodings/__init__.py": "", "pyenv/versions/3.11.7/lib/python3.11/site-packages/private.py": "",
		"pyenv/versions/3.13.0/bin/python3": "ELF",

		"asdf/shims/node": telltale, "asdf/installs/nodejs/9.1.0/bin/node": "ELF", "asdf/installs/nodejs/22.1.0/bin/node": "ELF",
	})
	for _, try := range []struct{ runtime, path, want string }{
		{"node", "@/project:@/absent:relative::@/real", "real/node"},
		{"node", "@/asdf/shims:@/real", "asdf/installs/nodejs/22.1.0/bin/node"},
		{"python", "@/pyenv/shims", "pyenv/versions/3.11.7/bin/python3.11"},
	} {
		root, err := Root(Request{Runtime: try.runtime, Path: strings.ReplaceAll(try.path, "@", dir)})
		if err != nil {
			t.Fatal(err)
		}
		if root.Mounts[0] != (isolate.Mount{Source: filepath.Join(dir, try.want), Target: root.Command[0]}) {
			t.Errorf("%s: found %v", try.path, root.Mounts[0])
		}
		if hidden := slices.Contains(root.Mounts, isolate.Mount{Target: "/runtime/lib/python3.11/site-packages"}); hidden != (try.runtime == "python") {
			t.Errorf("%s: mounts are %v", try.path, root.Mounts)
		}
	}
	if ran := slices.Concat(glob(dir, "*/*.ran"), glob(dir, "*/*/*.ran")); len(ran) > 0 {
		t.Errorf("ran %v", ran)
	}
}

func TestAnUpgradedRuntimeIsAnotherRoot(t *testing.T) {
	dir := tree(t, map[string]string{"bun": "ELF"})
	id := func() string {
		root, err := Root(Request{Runtime: "bun", Path: dir})
		if err != nil {
			t.Fatal(err)
		}
		return root.ID
	}
	first, again := id(), id()
	if err := os.Truncate(dir+"/bun", 8<<20); err != nil {
		t.Fatal(err)
	}
	if first != again || first == id() {
		t.Errorf("ids are %s, %s, and after the upgrade %s", first, again, id())
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	dir := tree(t, map[string]string{
		"wrapper/deno":    telltale,
		"old/bin/python3": "ELF", "old/lib/python3.8/encodings/__init__.py": "",
		"decoy/bin/python3": "ELF", "decoy/lib/python3.12": "-> ../home", "decoy/home/encodings/__init__.py": "",
		"image/usr/bin/node": "-> /bin/sh", // the host's
	})
	for _, try := range []struct {
		Request
		problem, hint string
	}{
		{Request{Runtime: "ruby"}, `there is no runtime "ruby"`, "quickjs, bun, deno, node and python"},
		{Request{Image: &Image{}}, "cannot use an image", "--runtime"},
		{Request{Runtime: "bun", Path: dir}, "finding bun: it is not on the PATH", "--image oven/bun"},
		{Request{Runtime: "deno", Path: dir + "/wrapper"}, "it is a script or a wrapper", "not a wrapper"},
		{Request{Runtime: "python", Path: dir + "/old/bin"}, "Python 3.9 or later", "--image python"},
		{Request{Runtime: "python", Path: dir + "/decoy/bin"}, "no Python 3 standard library", "--image python"},
		{Request{Runtime: "node", Image: &Image{Root: dir + "/image"}}, "the image has no node", "node:slim"},
	} {
		_, err := Root(try.Request)
		if hinted, ok := err.(interface{ Hint() string }); !ok || !strings.Contains(err.Error(), try.problem) || !strings.Contains(hinted.Hint(), try.hint) {
			t.Errorf("%+v: got %#v (%[2]v)", try.Request, err)
		}
	}
}

func TestAnImageGivesItsRuntimeAndPackages(t *testing.T) {
	dir := tree(t, map[string]string{"opt/bin/node": "-> /opt/real/node", "opt/real/node": "ELF", "app/node_modules/a/index.js": "", "opt/lib/node_modules/b/index.js": ""})
	root, err := Root(Request{Runtime: "node", Image: &Image{Root: dir, WorkingDir: "/app", Env: []string{"PATH=/opt/bin", "HOME=/root"}}})
	if err != nil {
		t.Fatal(err)
	}
	if root.Command[0] != "/opt/bin/node" || len(root.Mounts) > 0 || slices.Contains(root.Env, "HOME=/root") ||
		!slices.Contains(root.Env, "NODE_PATH=/app/node_modules:/opt/lib/node_modules") {
		t.Errorf("got %+v", root)
	}
}
