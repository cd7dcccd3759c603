package docker

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/spec"
)

// An image that no container is using is deleted at this age, and sent again if it is still wanted.
const imageLife = "168h"

// ownerLabel marks this user's images among those of others who share the engine.
func ownerLabel() string {
	machine, _ := os.Hostname() // without one, the user's id will do
	return fmt.Sprintf("dev.mcpx.owner=%x", sha256.Sum256(fmt.Append(nil, machine, os.Getuid())))
}

func (d *driver) pruneImages(ctx context.Context) {
	// Old images only take room, so a failure is no reason to refuse runs.
	_, _ = d.client.ImagesPrune(ctx, filters.NewArgs(filters.Arg("label", ownerLabel()), filters.Arg("dangling", "false"), filters.Arg("until", imageLife)))
}

// tag names the image for a root, by where its files are and when they changed.
func (d *driver) tag(root *isolate.Root) (string, error) {
	if tag, known := d.tags.Load(root.ID); known {
		return tag.(string), nil
	}
	sum := sha256.New()
	fmt.Fprintln(sum, ownerLabel(), root.Image) // an unpacked image never changes
	err := walk(d.ownFiles(root), func(source, target string, info fs.FileInfo) error {
		_, err := fmt.Fprintf(sum, "%q %q %d %d\n", source, target, info.Size(), info.ModTime().UnixNano())
		return err
	})
	if err != nil {
		return "", err
	}
	tag := fmt.Sprintf("mcpx-root:%x", sum.Sum(nil)[:16])
	d.tags.Store(root.ID, tag)
	return tag, nil
}

func (d *driver) ownFiles(root *isolate.Root) []isolate.Mount {
	return append(slices.Clip(root.Mounts), isolate.Mount{Source: d.guest, Target: spec.GuestPath})
}

// walk visits all that mounts would show. As with a mount, only a source that is itself a link is followed.
func walk(mounts []isolate.Mount, visit func(source, target string, info fs.FileInfo) error) error {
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

func (d *driver) importImage(ctx context.Context, tag string, root *isolate.Root) error {
	if _, err := d.client.ImageInspect(ctx, tag); err == nil {
		return nil // another start has just sent it
	}
	archive, toArchive := io.Pipe()
	defer archive.Close()
	go func() { toArchive.CloseWithError(d.writeRoot(toArchive, root)) }()
	replies, err := d.client.ImageImport(ctx, image.ImportSource{Source: archive, SourceName: "-"}, tag, image.ImportOptions{Changes: []string{"LABEL " + ownerLabel()}})
	if err != nil {
		return err
	}
	defer replies.Close()
	for decoder := json.NewDecoder(replies); ; {
		var reply struct{ ErrorDetail struct{ Message string } }
		switch err := decoder.Decode(&reply); {
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		case reply.ErrorDetail.Message != "":
			return errors.New(reply.ErrorDetail.Message)
		}
	}
}

// writeRoot writes a root's files as a tar archive, all of them root's and readable by anyone.
func (d *driver) writeRoot(out io.Writer, root *isolate.Root) error {
	shown, links, err := spec.ShowImage(root.Image)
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
	if err := walk(slices.Concat(shown, d.ownFiles(root)), archive.addFile); err != nil {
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

// platformOf gives the platform that a program is built for, or "" if mcpx has no guest for it.
func platformOf(program string) string {
	file, err := elf.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	return map[elf.Machine]string{elf.EM_X86_64: "linux/amd64", elf.EM_AARCH64: "linux/arm64"}[file.Machine]
}
