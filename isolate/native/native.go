// Package native is the default backend. It makes containers from the OCI spec with Linux's own
// calls, and needs no other program, no privilege, no cgroup and no file on the host.
package native
