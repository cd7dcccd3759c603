package confine

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/isolate/guest"
)

// openImage holds the image's files before any path is covered, since the store may lie under one.
func openImage(c *Container) (guest.Entries, error) {
	if c == nil {
		return nil, nil
	}
	var points []string
	for _, bind := range c.Binds {
		points = append(points, bind.Target)
	}
	mounts, err := guest.ImageMounts(c.Image, points...)
	if err != nil {
		return nil, err
	}
	return guest.Open(mounts)
}

// contain moves the calling thread, and so the program that it starts, into the container.
//
// The warden's other threads stay with the host's files, and go on covering protected paths there.
// Those mounts spread to this thread's copies, so a bind of a home directory still hides the broker's secrets.
func (v *view) contain(c *Container, image guest.Entries, temp string) error {
	v.mu.Lock() // a cover would not spread to a copy that is not yet attached
	defer v.mu.Unlock()
	namespaces := unix.CLONE_NEWNS | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	if !c.Network {
		namespaces |= unix.CLONE_NEWNET
	}
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""), unix.Unshare(namespaces)); err != nil {
		return fmt.Errorf("making its namespaces: %w", err)
	}
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""), unix.Sethostname([]byte("mcpx"))); err != nil {
		return fmt.Errorf("making its namespaces: %w", err)
	}
	if !c.Network {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("raising its own loopback: %w", err)
		}
	}
	others, err := guest.Open(containerMounts(c, temp))
	if err != nil {
		return err
	}
	// Pins hold only in a namespace that has them, so the stash comes along, again beneath /proc.
	if err := unix.Unmount("/proc", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("uncovering the stash: %w", err)
	}
	stash, err := guest.Open([]guest.Mount{{Source: "/proc", Target: "/proc"}})
	if err != nil {
		return err
	}
	return slices.Concat(image, stash, others).Enter()
}

func containerMounts(c *Container, temp string) []guest.Mount {
	const plain = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	mounts := []guest.Mount{
		{Source: "/proc", Target: "/proc", Attributes: plain},
		{Source: temp, Target: "/tmp", Attributes: plain},
		{Target: "/dev/shm", Attributes: plain, Options: []string{"mode=1777", "size=256m"}},
		{Link: "/proc/self/fd", Target: "/dev/fd"},
	}
	if os.Geteuid() == 0 { // who needs no capability to command the kernel through /proc
		mounts[0].Attributes |= unix.MOUNT_ATTR_RDONLY
	}
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		mounts = append(mounts, guest.Mount{Link: fmt.Sprint("/proc/self/fd/", fd), Target: "/dev/" + name})
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom"} {
		mounts = append(mounts, guest.Mount{Source: "/dev/" + name, Target: "/dev/" + name, Attributes: unix.MOUNT_ATTR_RDONLY})
	}
	for _, bind := range c.Binds {
		mount := guest.Mount{Source: bind.Source, Target: bind.Target, Attributes: plain}
		if !bind.Writable {
			mount.Attributes |= unix.MOUNT_ATTR_RDONLY
		}
		mounts = append(mounts, mount)
	}
	return mounts
}

// raiseLoopback lets the program's processes reach one another, as a browser and its driver must.
func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
