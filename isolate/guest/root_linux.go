package guest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/isolate/spec"
)

const readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// entry is one thing in the new root: a Mount, and for a bind mount, a detached copy of its source.
type entry struct {
	Mount
	tree int
}

// Entries are all that a new root will hold.
type Entries []entry

func openEntries(plan Plan) (Entries, error) {
	image, err := ImageMounts(plan.Image)
	if err != nil {
		return nil, err
	}
	return Open(append(image, plan.Mounts...))
}

// Open takes hold of the mounts' sources, while the host's files can still be seen.
func Open(mounts []Mount) (entries Entries, err error) {
	for _, m := range mounts {
		e := entry{Mount: m}
		if e.Source != "" {
			if e.tree, err = copyTree(m); err != nil {
				return nil, &fs.PathError{Op: "bind", Path: e.Source, Err: err}
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// ImageMounts shows an image read-only, as spec.ShowImage lays it out.
func ImageMounts(image string, points ...string) (mounts []Mount, err error) {
	binds, links, err := spec.ShowImage(image, points...)
	for _, bind := range binds {
		mounts = append(mounts, Mount{Source: bind.Source, Target: bind.Target, Attributes: readOnly})
	}
	for _, link := range links {
		mounts = append(mounts, Mount{Link: link.Source, Target: link.Target})
	}
	return mounts, err
}

func copyTree(m Mount) (int, error) {
	source, err := unix.Openat2(unix.AT_FDCWD, m.Source, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return 0, err
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.AT_EMPTY_PATH|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return 0, err
	}
	return tree, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: m.Attributes})
}

func newTmpfs(m Mount) (int, error) {
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(config)
	for _, option := range m.Options {
		key, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(config, key, value); err != nil {
			return 0, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return 0, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, int(m.Attributes))
}

// Enter moves into an empty root, lets go of the host's, and only then fills it, so that no link in a target can lead outside.
func (entries Entries) Enter() error {
	root, err := newTmpfs(Mount{Options: []string{"mode=755"}})
	if err != nil {
		return os.NewSyscallError("fsmount", err)
	}
	defer unix.Close(root)
	if err := unix.MoveMount(root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return os.NewSyscallError("move_mount", err)
	}
	if err := unix.Fchdir(root); err != nil {
		return os.NewSyscallError("fchdir", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("umount", err)
	}
	unix.Umask(0o022)
	for _, e := range entries {
		if err := e.place(); err != nil {
			return &fs.PathError{Op: "mount", Path: e.Target, Err: err}
		}
	}
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(root, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly | unix.MOUNT_ATTR_NOEXEC}))
}

func (e entry) place() (err error) {
	if err := os.MkdirAll(filepath.Dir(e.Target), 0o755); err != nil {
		return err
	}
	if e.Link != "" {
		return unix.Symlink(e.Link, e.Target)
	}
	if e.Source == "" {
		if e.tree, err = newTmpfs(e.Mount); err != nil {
			return err
		}
	}
	defer unix.Close(e.tree)
	var info unix.Stat_t
	if err := unix.Fstat(e.tree, &info); err != nil {
		return err
	}
	if info.Mode&unix.S_IFMT == unix.S_IFDIR {
		err = unix.Mkdir(e.Target, 0o755)
	} else {
		err = unix.Mknod(e.Target, unix.S_IFREG|0o444, 0)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	return unix.MoveMount(e.tree, "", unix.AT_FDCWD, e.Target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
