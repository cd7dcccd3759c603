package spec

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mcpx.dev/mcpx/isolate"
)

// ShowImage lists what a container sees of an unpacked image's top level, so that mount points never
// have to be made in the image itself. A link's Source is its text, which must not be followed on the host.
func ShowImage(image string) (mounts, links []isolate.Mount, err error) {
	if image == "" {
		return nil, nil, nil
	}
	listing, err := os.ReadDir(image)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range listing {
		entry := isolate.Mount{Source: filepath.Join(image, item.Name()), Target: "/" + item.Name()}
		switch {
		case slices.Contains([]string{"dev", "proc", "sys", "tmp", ".mcpx"}, item.Name()):
		case item.Type() == fs.ModeSymlink:
			if entry.Source, err = os.Readlink(entry.Source); err != nil {
				return nil, nil, err
			}
			links = append(links, entry)
		default:
			mounts = append(mounts, entry)
		}
	}
	return mounts, links, nil
}
