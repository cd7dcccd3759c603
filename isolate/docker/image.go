package docker

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/engine"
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
	err := engine.Walk(d.ownFiles(root), func(source, target string, info fs.FileInfo) error {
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

func (d *driver) importImage(ctx context.Context, tag string, root *isolate.Root) error {
	if _, err := d.client.ImageInspect(ctx, tag); err == nil {
		return nil // another start has just sent it
	}
	archive, toArchive := io.Pipe()
	defer archive.Close()
	go func() { toArchive.CloseWithError(engine.WriteRoot(toArchive, root.Image, d.ownFiles(root))) }()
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

// platformOf gives the platform that a program is built for, or "" if mcpx has no guest for it.
func platformOf(program string) string {
	file, err := elf.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	return map[elf.Machine]string{elf.EM_X86_64: "linux/amd64", elf.EM_AARCH64: "linux/arm64"}[file.Machine]
}
