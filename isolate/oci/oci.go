// Package oci is the backend for runc, crun and gVisor's runsc, which it always runs rootless.
package oci

// Runtime is a program with runc's command line.
type Runtime struct {
	name  string
	flags []string
	// ownKernel says that users inside the container are not the host's, and need no mapping.
	ownKernel bool
}

// The runtimes. The guest's meters hold the limits, so none needs a cgroup.
var (
	Runc  = Runtime{name: "runc", flags: []string{"--rootless=true"}}
	Crun  = Runtime{name: "crun", flags: []string{"--cgroup-manager=disabled"}}
	Runsc = Runtime{name: "runsc", flags: []string{"--rootless", "--network=none", "--ignore-cgroups"}, ownKernel: true}
)
