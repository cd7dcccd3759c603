package images

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/containerd/continuity/fs"

	"mcpx.dev/mcpx/isolate"
)

// DefaultPath is searched in an image whose own PATH lacks a program.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func fromImage(runtime string, l launch, image *Image) (*isolate.Root, error) {
	for _, dir := range slices.Concat(image.list("PATH"), strings.Split(DefaultPath, ":")) {
		for _, name := range l.programs {
			program := path.Join("/", dir, name)
			if resolved, info := image.stat(program); info != nil && info.Mode().IsRegular() {
				// Without /proc, the dynamic linker has to be told what $ORIGIN is.
				env := []string{"LD_ORIGIN_PATH=" + path.Dir(resolved)}
				if packages := image.packages(path.Dir(dir)); runtime != Python && packages != "" {
					env = append(env, "NODE_PATH="+packages)
				}
				return l.complete(&isolate.Root{Runtime: runtime, Image: image.Root, Env: append(env, image.Env...)}, program, image.ID), nil
			}
		}
	}
	return nil, &isolate.Unavailable{
		Step:   "finding " + runtime,
		Err:    fmt.Errorf("the image has no %s on its PATH", l.programs[0]),
		Remedy: "use an image that has it, such as " + l.image + ", or name the image's runtime with --runtime",
	}
}

// stat follows links as the container will, and never out of the image. A missing file gives no info.
func (i *Image) stat(name string) (resolved string, info os.FileInfo) {
	onHost, err := fs.RootPath(i.Root, name)
	if err != nil {
		return "", nil
	}
	info, _ = os.Stat(onHost)
	return path.Join("/", strings.TrimPrefix(onHost, i.Root)), info
}

// list reads a variable of the form of PATH.
func (i *Image) list(name string) []string {
	for _, setting := range i.Env {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return strings.Split(value, ":")
		}
	}
	return nil
}

// packages lists the folders in which npm installs: the working directory's, then the global one.
func (i *Image) packages(prefix string) string {
	folders := slices.Concat(
		[]string{path.Join("/", i.WorkingDir, "node_modules")}, i.list("NODE_PATH"), []string{path.Join("/", prefix, "lib/node_modules")})
	return strings.Join(slices.DeleteFunc(folders, func(folder string) bool {
		_, info := i.stat(folder)
		return info == nil || !path.IsAbs(folder)
	}), ":")
}
