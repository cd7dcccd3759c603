package store

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/containerd/containerd/v2/pkg/archive"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	rootfs "github.com/containerd/continuity/fs"
	"github.com/opencontainers/go-digest"
)

// unpacker applies layers to a root. containerd's archive package resolves each path, link and
// whiteout inside that root; admit decides what may be made there.
type unpacker struct {
	root     string
	space    allowance
	previous []string // the components of the last entry's name
}

// apply unpacks one layer, whose tar stream must have the digest that the config gives it.
func (u *unpacker) apply(ctx context.Context, layer io.Reader, want digest.Digest) error {
	if err := want.Validate(); err != nil {
		return fmt.Errorf("%q: %w", want, err)
	}
	stream, err := compression.DecompressStream(layer)
	if err != nil {
		return err
	}
	defer stream.Close()
	verifier := want.Verifier()
	verified := io.TeeReader(io.LimitReader(stream, 2*u.space.max), verifier)
	if _, err := archive.Apply(ctx, u.root, verified, archive.WithFilter(u.admit), archive.WithNoSameOwner()); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, verified); err != nil {
		return err
	}
	if !verifier.Verified() {
		return fmt.Errorf("its content does not match the digest %s", want)
	}
	return nil
}

func (u *unpacker) admit(entry *tar.Header) (bool, error) {
	name := strings.TrimLeft(entry.Name, "/")
	if name != "" && !filepath.IsLocal(name) {
		return false, fmt.Errorf("%q is outside the image's root", entry.Name)
	}
	if err := errors.Join(u.space.take(entry.Size), u.space.take(u.newNames(name)*blockSize)); err != nil {
		return false, err
	}
	switch entry.Typeflag {
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return false, nil
	case tar.TypeGNUSparse:
		entry.Typeflag = tar.TypeReg
	case tar.TypeLink:
		if err := u.copySymlink(entry); err != nil {
			return false, err
		}
	}
	// Every file has one owner here, so modes that set users apart would only lock the container out.
	if entry.Typeflag == tar.TypeDir || entry.Mode&0o111 != 0 {
		entry.Mode = 0o755
	} else {
		entry.Mode = 0o644
	}
	entry.PAXRecords = nil // extended attributes, file capabilities among them
	return true, nil
}

// newNames is how many files and directories an entry may make, counting the parents that it implies.
func (u *unpacker) newNames(name string) int64 {
	parts, shared := strings.Split(name, "/"), 0
	for shared < min(len(parts)-1, len(u.previous)) && parts[shared] == u.previous[shared] {
		shared++
	}
	u.previous = parts
	return int64(len(parts) - shared)
}

// copySymlink turns a hard link to a symlink into a second symlink. macOS would link to the
// symlink's target, which may be any file of the host.
func (u *unpacker) copySymlink(entry *tar.Header) error {
	parent, base := filepath.Split(entry.Linkname)
	parent, err := rootfs.RootPath(u.root, parent)
	if err != nil {
		return err
	}
	if target, err := os.Readlink(filepath.Join(parent, base)); err == nil {
		entry.Typeflag, entry.Linkname = tar.TypeSymlink, target
	}
	return nil
}

// finish opens every directory to all users, since the umask narrows those that layers only imply.
func (u *unpacker) finish() error {
	return filepath.WalkDir(u.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}
