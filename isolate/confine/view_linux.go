package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// view is the program's mount namespace: the host's files, with some of them covered.
type view struct {
	// stash is a file system that no path leads to. It holds the blanks that hide things, and the pins.
	stash int

	mu     sync.Mutex
	paths  Paths
	pinned map[[2]uint64]bool // by device and inode
}

const (
	blankFile = "file"
	blankDir  = "dir"
	// recheckMs is how soon a protected path that did not exist is covered once it does.
	recheckMs   = 1000
	maxSymlinks = 40
)

func newView(temp string) (*view, error) {
	v := &view{pinned: map[[2]uint64]bool{}}
	for _, step := range []struct {
		what string
		do   func() error
	}{
		{"making its mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "") }},
		{"making the stash", v.makeStash},
		{"mounting its own /proc", func() error {
			return unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
		}},
		{"hiding other servers' files", func() error { return v.hideSiblings(temp) }},
	} {
		if err := step.do(); err != nil {
			return nil, fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return v, nil
}

// makeStash mounts the stash where the new /proc will cover it.
func (v *view) makeStash() (err error) {
	if err := unix.Mount("tmpfs", "/proc", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700"); err != nil {
		return err
	}
	if v.stash, err = unix.Open("/proc", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	return errors.Join(
		unix.Mount("", "/proc", "", unix.MS_PRIVATE, ""),
		unix.Mkdirat(v.stash, blankDir, 0),
		unix.Mknodat(v.stash, blankFile, unix.S_IFREG, 0))
}

func (v *view) hideSiblings(temp string) error {
	if err := v.pinRoute(filepath.Dir(temp), maxSymlinks); err != nil {
		return err
	}
	own, err := unix.OpenTree(unix.AT_FDCWD, temp, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(own)
	if err := unix.Mount("tmpfs", filepath.Dir(temp), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700,size=4k"); err != nil {
		return err
	}
	if err := os.Mkdir(temp, 0o700); err != nil {
		return err
	}
	return unix.MoveMount(own, "", unix.AT_FDCWD, temp, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func revealTemp(temp string) { _ = unix.Unmount(filepath.Dir(temp), unix.MNT_DETACH) }

func (v *view) protect(more Paths) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.paths.Hidden = append(v.paths.Hidden, more.Hidden...)
	v.paths.ReadOnly = append(v.paths.ReadOnly, more.ReadOnly...)
	for _, path := range slices.Concat(more.Hidden, more.ReadOnly) {
		if strings.HasSuffix(path, "/") {
			_ = os.MkdirAll(path, 0o700) // what the warden cannot make, the program cannot either
		}
	}
	for _, path := range v.paths.Hidden {
		if err := v.cover(path, v.hide); err != nil {
			return fmt.Errorf("hiding %s: %w", path, err)
		}
	}
	for _, path := range v.paths.ReadOnly {
		if err := v.cover(path, freeze); err != nil {
			return fmt.Errorf("making %s read-only: %w", path, err)
		}
	}
	return nil
}

// keep covers paths again. When the host replaces a file, as editors do, the kernel drops the mount on it.
func (v *view) keep() error {
	mounts, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for err == nil || errors.Is(err, unix.EINTR) {
		if err = v.protect(Paths{}); err == nil {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(mounts), Events: unix.POLLPRI}}, recheckMs)
		}
	}
	return err
}

func (v *view) cover(path string, with func(path string) error) error {
	path = filepath.Clean(path)
	err := v.pinRoute(path, maxSymlinks)
	if err == nil {
		err = with(path)
	}
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) {
		return nil // missing, or inside something hidden
	}
	return err
}

func (v *view) hide(path string) error {
	var target, stash unix.Stat_t
	if err := errors.Join(unix.Stat(path, &target), unix.Fstat(v.stash, &stash)); err != nil || target.Dev == stash.Dev {
		return err
	}
	if target.Mode&unix.S_IFMT == unix.S_IFDIR {
		return bindReadOnly(v.stash, blankDir, path)
	}
	return bindReadOnly(v.stash, blankFile, path)
}

func freeze(path string) error {
	var mount unix.Statfs_t
	if err := unix.Statfs(path, &mount); err != nil || mount.Flags&unix.ST_RDONLY != 0 {
		return err
	}
	return bindReadOnly(unix.AT_FDCWD, path, path)
}

func bindReadOnly(sourceDir int, source, target string) error {
	tree, err := unix.OpenTree(sourceDir, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
}

// pinRoute pins each directory and symlink on the way to an existing path.
// Otherwise the program could move one aside and put its own in that place.
func (v *view) pinRoute(path string, symlinks int) error {
	if _, err := os.Lstat(path); err != nil {
		return err
	}
	dir := "/"
	names := strings.Split(strings.Trim(path, "/"), "/")
	for i, name := range names {
		step := filepath.Join(dir, name)
		info, err := os.Lstat(step)
		if err != nil {
			return err
		}
		isLink := info.Mode().Type() == fs.ModeSymlink
		// An entry that the program has no right to rename needs no pin, nor does the last, which is covered.
		if (isLink || i < len(names)-1) && mayChange(dir) {
			if err := v.pin(step); err != nil {
				return err
			}
		}
		if isLink && symlinks > 0 {
			target, err := os.Readlink(step)
			if err != nil {
				return err
			}
			if !filepath.IsAbs(target) {
				target = dir + "/" + target
			}
			return v.pinRoute(strings.Join(append([]string{target}, names[i+1:]...), "/"), symlinks-1)
		}
		dir = step
	}
	return nil
}

// mayChange reports whether the program can write in a directory, or give itself that right.
func mayChange(dir string) bool {
	var stat unix.Stat_t
	err := unix.Access(dir, unix.W_OK)
	return err == nil || errors.Is(err, unix.EACCES) && unix.Stat(dir, &stat) == nil && int(stat.Uid) == os.Geteuid()
}

// pin makes path a mount point, which cannot be renamed or removed. It does so through a copy in
// the stash, because a mount in plain view would make moving a file across it fail with EXDEV.
func (v *view) pin(path string) error {
	var entry unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_INO, &entry); err != nil {
		return err
	}
	id := [2]uint64{unix.Mkdev(entry.Dev_major, entry.Dev_minor), entry.Ino}
	if v.pinned[id] || entry.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return nil
	}
	name, blank := strconv.Itoa(len(v.pinned)), blankFile
	v.pinned[id] = true
	var err error
	if entry.Mode&unix.S_IFMT == unix.S_IFDIR {
		blank, err = blankDir, unix.Mkdirat(v.stash, name, 0)
	} else {
		err = unix.Mknodat(v.stash, name, unix.S_IFREG, 0)
	}
	if err != nil {
		return err
	}
	if err := v.stack(unix.AT_FDCWD, path, name); err != nil {
		return err
	}
	return v.stack(v.stash, blank, name)
}

// stack mounts a copy of source on top of an entry in the stash.
func (v *view) stack(sourceDir int, source, name string) error {
	tree, err := unix.OpenTree(sourceDir, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	// Or what is stacked on the copy would spread to the original, once a container shares the mounts.
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Propagation: unix.MS_PRIVATE}); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", v.stash, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
