package engine

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/spec"
)

// Walk visits all that mounts would show. As with a mount, only a source that is itself a link is followed.
func Walk(mounts []isolate.Mount, visit func(source, target string, info fs.FileInfo) error) error {
	emptied := map[string]bool{}
	for _, mount := range mounts {
		emptied[mount.Target] = mount.Source == ""
	}
	for _, mount := range mounts {
		if mount.Source == "" {
			continue
		}
		top, err := filepath.EvalSymlinks(mount.Source)
		if err != nil {
			return err
		}
		err = filepath.Walk(top, func(source string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			target := path.Join(mount.Target, source[len(top):])
			if emptied[target] && info.IsDir() {
				return filepath.SkipDir
			}
			return visit(source, target, info)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteRoot writes what an unpacked image, if any, and mounts would show as a tar archive, all of them root's and readable by anyone.
func WriteRoot(out io.Writer, image string, mounts []isolate.Mount) error {
	shown, links, err := spec.ShowImage(image)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, 256<<10)
	archive := &archive{Writer: tar.NewWriter(buffered), has: map[string]bool{".": true}}
	// Docker gives a tmpfs the mode of the directory that it covers.
	err = archive.add(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777}, nil)
	for _, link := range links {
		err = errors.Join(err, archive.add(&tar.Header{Typeflag: tar.TypeSymlink, Name: link.Target[1:], Linkname: link.Source}, nil))
	}
	if err != nil {
		return err
	}
	if err := Walk(slices.Concat(shown, mounts), archive.addFile); err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

// archive is a tar as Docker needs it: no name twice, and no directory left implied, which Docker would close to others.
type archive struct {
	*tar.Writer
	has map[string]bool
}

func (a *archive) add(header *tar.Header, content io.Reader) error {
	if a.has[header.Name] {
		return nil
	}
	a.has[header.Name] = true
	if err := a.add(&tar.Header{Typeflag: tar.TypeDir, Name: path.Dir(header.Name), Mode: 0o755}, nil); err != nil {
		return err
	}
	if err := a.WriteHeader(header); err != nil || content == nil {
		return err
	}
	_, err := io.Copy(a, content)
	return err
}

func (a *archive) addFile(source, target string, info fs.FileInfo) (err error) {
	// Python trusts its compiled files only while their sources keep their times.
	header := &tar.Header{Name: target[1:], Mode: 0o755, ModTime: info.ModTime(), Format: tar.FormatGNU}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return a.add(header, nil)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(source); err != nil {
			return err
		}
		return a.add(header, nil)
	case 0:
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		return a.add(header, file)
	}
	return nil // sockets and devices are no part of a runtime
}
