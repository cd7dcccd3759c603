package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
	it "mcpx.dev/mcpx/images/imagetest"
	"mcpx.dev/mcpx/isolate/testkit"
)

func imagesImport(b *testbed.Bed, image *it.Image, name string) api.Image {
	b.T.Helper()
	return testbed.Decode[[]api.Image](b.T, b.Must("images", "import", b.Write("image.tar", string(image.Archive(name))), "--json"))[0]
}

func imagesRefused(b *testbed.Bed, code int, want string, args ...string) {
	b.T.Helper()
	if out := b.Run(args...); out.Code != code || !strings.Contains(out.Stderr, want) {
		b.T.Errorf("mcpx %q: got %+v, want exit %d and %q", args, out, code, want)
	}
}

func TestImagesVerbs(t *testing.T) {
	t.Parallel()
	b, image := testbed.New(t), it.New(ocispec.Image{}, it.Tar(it.File("file", 0o644, "text")))
	if got := b.Must("images", "list", "--json"); got != "[]\n" {
		t.Errorf("an empty store lists %q", got)
	}
	piped := b.Command("images", "import", "-", "tool:1")
	piped.Stdin = bytes.NewReader(it.Gzip(image.Archive("")))
	if out, want := b.Start(piped)(), fmt.Sprintln("imported tool:1", image.Top().Digest); out != (testbed.Output{Stdout: want}) {
		t.Errorf("got %+v, want %q", out, want)
	}
	if got := b.Must("images", "list"); !strings.Contains(got, "tool:1  "+image.Top().Digest.String()) {
		t.Errorf("listed %q", got)
	}
	imagesRefused(b, 2, "must come from `docker save`", "images", "import", b.Write("notes.txt", "not an archive"))
	imagesRefused(b, 2, "is not an image name", "images", "pull", "Not A Name")
	imagesRefused(b, 2, "is not an image name", "exec", "--runtime=node", "--image=Not A Name", "1")
	imagesRefused(b, 2, "--runtime", "exec", "--image=tool:1", "1")
	imagesRefused(b, 69, "the image has no node", "exec", "--runtime=node", "--image=tool:1", "1")

	pinning := b.Write("pinning.yaml", "version: 1\nrequireDigests: true\n")
	imagesRefused(b, 77, "requireDigests", "exec", "--policy", pinning, "--runtime=node", "--image=tool:1", "1")
	imagesRefused(b, 69, "the image has no node", "exec", "--policy", pinning, "--runtime=node", "--image=tool@"+image.Top().Digest.String(), "1")

	b.Must("images", "remove", "tool:1")
	imagesRefused(b, 2, `there is no image "tool:1"`, "images", "remove", "tool:1")
}

func imagesOfServer(t *testing.T) *it.Image {
	program, err := os.ReadFile(testkit.Program(t, "broker/testserver"))
	if err != nil {
		t.Fatal(err)
	}
	return it.New(
		ocispec.Image{Config: ocispec.ImageConfig{Entrypoint: []string{"server"}, Cmd: []string{"default"}, Env: []string{"PATH=/bin", "MODE=image"}, WorkingDir: "/app"}},
		it.Tar(it.File("usr/bin/server", 0o755, string(program)), it.Link(tar.TypeSymlink, "bin", "/usr/bin"),
			it.File("app/own", 0o644, "the image's"), it.Link(tar.TypeSymlink, "data", "/app/data")))
}

func imagesAttempts(b *testbed.Bed, tries ...[4]string) {
	b.T.Helper()
	for _, try := range tries {
		server, do, on, want := try[0], try[1], try[2], try[3]
		if got := b.Must("call", server+".attempt", fmt.Sprintf(`{"Do": %q, "On": %q}`, do, on)); got != want+"\n" {
			b.T.Errorf("%s: %s %s: got %q, want %q", server, do, on, got, want)
		}
	}
}

func TestImagesServer(t *testing.T) {
	t.Parallel()
	const absent, readOnly, denied = "no such file or directory", "read-only file system", "permission denied"
	b := testbed.New(t)
	added := imagesImport(b, imagesOfServer(t), "server:1")
	note, bed := b.Write("note", "the host's"), filepath.Dir(b.Home)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	b.Env = append(b.Env, "OTHER_TOKEN=not-for-this-server")
	secret := b.Write("keys/token", "a-secret-of-another-server")
	if err := os.Symlink(b.Home, filepath.Join(b.Project, "link")); err != nil {
		t.Fatal(err)
	}
	b.Servers(testbed.Object{
		"plain": testbed.Object{"image": "server:1"},
		"granted": testbed.Object{"image": "server@" + added.Digest, "args": []string{"given"}, "cwd": "/data", "network": true,
			"env": testbed.Object{"MODE": "config"}, "mounts": []string{b.Project + ":/data", bed + ":/bed:rw"}},
		"linked": testbed.Object{"image": "server:1", "mounts": []string{b.Project + "/link:/data"}},
		"host":   testbed.Object{"command": testkit.Program(t, "broker/testserver"), "env": testbed.Object{"TOKEN": "${file:" + secret + "}"}},
	})
	imagesAttempts(b,
		[4]string{"plain", "describe", "", "[server default] in /app with HOME=/tmp MODE=image PATH=/bin TMPDIR=/tmp"},
		[4]string{"granted", "describe", "", "[server given] in /app/data with HOME=/tmp MODE=config PATH=/bin TMPDIR=/tmp"},
		[4]string{"plain", "spawn", "", "ok"},
		[4]string{"plain", "write", "/tmp/scratch", "ok"},
		[4]string{"granted", "read", "/tmp/scratch", absent},
		[4]string{"plain", "write", "/app/own", readOnly},
		[4]string{"granted", "read", "/app/own", "the image's"},

		[4]string{"host", "read", note, "the host's"},
		[4]string{"plain", "read", note, absent},
		[4]string{"plain", "read", "/proc/1/root" + note, denied},
		[4]string{"granted", "read", "/data/note", "the host's"},
		[4]string{"granted", "write", "/data/made", readOnly},
		[4]string{"granted", "write", "/bed/project/made", "ok"},

		[4]string{"plain", "dial-self", "", "ok"},
		[4]string{"plain", "dial", listener.Addr().String(), "connection refused"},
		[4]string{"granted", "dial", listener.Addr().String(), "ok"},

		// What is the broker's stays out of reach through a mount.
		[4]string{"granted", "read", "/bed/state/broker.log", denied},
		[4]string{"granted", "read", "/data/keys/token", denied},
		[4]string{"granted", "move", "/bed/project/made", "ok"},
		[4]string{"granted", "move", "/bed/project/keys", "device or resource busy"},
	)
	if err := os.Rename(b.Write("replacement", "a-secret-that-an-editor-saved"), secret); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "the new secret file is hidden", func() bool {
		return b.Must("call", "granted.attempt", `{"Do": "read", "On": "/data/keys/token"}`) == denied+"\n"
	})
	imagesRefused(b, 2, "a symbolic link leads it to "+b.Home, "call", "linked.count", "{}")

	pinning := b.Write("pinning.yaml", "version: 1\nrequireDigests: true\n")
	b.Must("call", "--policy", pinning, "granted.count", "{}")
	imagesRefused(b, 77, "requireDigests", "call", "--policy", pinning, "plain.count", "{}")

	b.Must("images", "remove", added.Digest)
	imagesAttempts(b, [4]string{"plain", "read", "/app/own", "the image's"})
}
