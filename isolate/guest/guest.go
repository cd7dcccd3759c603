// Package guest is a container's first process. It confines itself, and then becomes the runtime.
//
//	native            builds the container around itself, as the broker's Plan says, then does as run does
//	supervise PROGRAM is an engine's first process: it starts run, and stands between it and stdin and stdout
//	sealed PROGRAM    is supervise, after the greeting of stream.Seal
//	run PROGRAM       applies rlimits and seccomp, and runs the spec.Program
package guest

import "os"

// Embedded is the runtime that is linked into the guest.
type Embedded func(in, out *os.File) error

// Plan is the part of an OCI spec that can only be applied from inside the new namespaces.
// It is a type of its own because decoding a whole spec would cost each container a millisecond.
type Plan struct {
	UID, GID int
	// Switch says that the guest starts as the host's root, and has to become UID and GID.
	Switch   bool
	Hostname string
	Image    string // whose top-level entries the root shows
	Mounts   []Mount
	Cwd      string
	// Replaced says that the program has a command, which takes the guest's place.
	Replaced bool
	// Restart says that the guest was linked with cgo, and so cannot drop the capabilities of its other threads.
	// It is among the mounts, and runs itself again to be rid of them.
	Restart bool
	Program string // a spec.Program
}

// Mount is a bind mount of Source, else a symbolic link to Link, else a new tmpfs.
type Mount struct {
	Source, Link, Target string
	Attributes           uint64   // MOUNT_ATTR_*
	Options              []string // a tmpfs's, as key=value
}
