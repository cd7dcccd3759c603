package imagetest

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"mcpx.dev/mcpx/images"
)

// OfRuntime makes an image of a JavaScript runtime on this host's PATH, with more files, and /app as its working directory.
func OfRuntime(t testing.TB, runtime string, more ...Entry) *Image {
	t.Helper()
	root, err := images.Root(images.Request{Runtime: runtime, Path: os.Getenv("PATH")})
	if err != nil {
		t.Fatal(err)
	}
	var files []Entry
	for _, mount := range root.Mounts {
		_ = filepath.WalkDir(mount.Source, func(source string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				files = append(files, File(mount.Target+source[len(mount.Source):], 0o755, string(must(os.ReadFile(source)))))
			}
			return err
		})
	}
	config := ocispec.ImageConfig{Env: append([]string{"PATH=" + filepath.Dir(root.Command[0])}, root.Env...), WorkingDir: "/app"}
	return New(ocispec.Image{Config: config}, Tar(files...), Tar(more...))
}
