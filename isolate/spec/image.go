package spec

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcpx.dev/mcpx/isolate"
)

// ShowImage lists what a container sees of an unpacked image, one top-level entry at a time, so that
// mount points never have to be made in the image itself. The directories that lead to points, where
// more will be mounted, are listed entry by entry too.
//
// A link's Source is its text, which must never be followed on the host.
func ShowImage(image string, points ...string) (mounts, links []isolate.Mount, err error) {
	if image == "" {
		return nil, nil, nil
	}
	if image, err = filepath.EvalSymlinks(image); err != nil {
		return nil, nil, err
	}
	points = append(slices.Clip(points), "/dev", "/proc", "/sys", "/tmp", path.Dir(GuestPath))
	err = filepath.WalkDir(image, func(source string, item fs.DirEntry, err error) error {
		entry := isolate.Mount{Source: source, Target: source[len(image):]}
		switch {
		case err != nil || source == image:
			return err
		case slices.Contains(points, entry.Target):
		case item.Type() == fs.ModeSymlink:
			entry.Source, err = os.Readlink(source)
			links = append(links, entry)
		case item.IsDir() && slices.ContainsFunc(points, func(point string) bool { return strings.HasPrefix(point, entry.Target+"/") }):
			return nil
		default:
			mounts = append(mounts, entry)
		}
		if item.IsDir() {
			return fs.SkipDir
		}
		return err
	})
	return mounts, links, err
}
