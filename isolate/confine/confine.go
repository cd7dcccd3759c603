// Package confine starts a host program under a warden: a process that hides paths from it,
// bounds its memory, and ends it, with all its descendants, when the broker goes.
//
// The warden is `mcpx-guest confine`. It is the first process of new user, mount and PID
// namespaces, or, for a program that is not to be confined, a plain ancestor. Descriptor 3 is a
// socket to the broker, on which it reads a Spec and then more Paths, and writes two Reports.
// The socket's closing is the order to stop.
package confine

// Verb is the argument that makes mcpx-guest a warden.
const Verb = "confine"

// Spec is a program to run.
type Spec struct {
	Command string // looked up in Env's PATH
	Args    []string
	Env     []string
	Dir     string
	// Temp is the program's own directory, which is removed after it. Its siblings are hidden.
	Temp   string
	Memory int64 // of all its processes together; zero is no bound

	Confined bool
	Paths    Paths
	// Container, if not nil, is all that a confined program sees. Command and Dir are then inside it, and Temp is its /tmp.
	Container *Container
}

// Container is an unpacked image as a read-only root.
type Container struct {
	Image   string
	Binds   []Bind
	Network bool // the host's; otherwise only a loopback of its own
}

// Bind shows a host path in a Container. Neither path has a symbolic link in it.
type Bind struct {
	Source, Target string
	Writable       bool
}

// Paths are absolute paths to protect. One that ends in a slash is a directory that is made if
// it is missing, so that the program cannot make it first. Others are protected once they exist.
type Paths struct {
	Hidden   []string
	ReadOnly []string
	// AbstractSockets closes off the sockets that have no path, such as some session buses.
	AbstractSockets bool
}

// Report is what a warden says once the program has started, or failed to, and again when it has ended.
type Report struct {
	Error        string // why it did not start
	Unconfinable bool   // the error is the confinement's, not the program's

	Code        int
	Signal      int
	OutOfMemory bool
}
