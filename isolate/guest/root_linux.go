package guest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// entry is one thing in the new root: a Mount, and for a bind mount, a detached copy of its source.
type entry struct {
	Mount
	tree int
}

func openEntries(plan Plan) ([]entry, error) {
	entries, err := imageEntries(plan.Image)
	if err != nil {
		return nil, err
	}
	for _, m := range plan.Mounts {
		entries = append(entries, entry{Mount: m})
	}
	for i := range entries {
		if e := &entries[i]; e.Source != "" {
			if e.tree, err = copyTree(e.Mount); err != nil {
				return nil, &fs.PathError{Op: "bind", Path: e.Source, Err: err}
			}
		}
	}
	return entries, nil
}

// imageEntries shows an image one entry at a time, so that mount points never have to be made in it.
func imageEntries(image string) ([]entry, error) {
	if image == "" {
		return nil, nil
	}
	image, err := filepath.EvalSymlinks(image)
	if err != nil {
		return nil, err
	}
	listing, err := os.ReadDir(image)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for _, item := range listing {
		source, e := filepath.Join(image, item.Name()), entry{Mount: Mount{Target: "/" + item.Name()}}
		switch {
		case slices.Contains([]string{"dev", "proc", "sys", "tmp", ".mcpx"}, item.Name()):
			continue
		case item.Type() == fs.ModeSymlink: // never followed here, where it would lead to the host's files
			if e.Link, err = os.Readlink(source); err != nil {
				return nil, err
			}
		default:
			e.Source, e.Attributes = source, readOnly
		}
		entries = append(entries, e)
	}
	return entries, nil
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

// enterRoot moves into an empty root, lets go of the host's, and only then fills it, so that no link in a target can lead outside.
func enterRoot(entries []entry) error {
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
	if err != nil && err != unix.EEXIST {
		return err
	}
	return unix.MoveMount(e.tree, "", unix.AT_FDCWD, e.Target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
