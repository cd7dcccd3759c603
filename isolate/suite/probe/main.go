// Command probe stands in a runtime's place and makes the system calls that a script cannot,
// so that tests can see what a container allows. Each request's head names an action, and the
// reply's head is "ok", a value, or the name of an errno.
// Where /sys is visible, Go would keep cgroup files open, and they would look inherited.
//
//go:debug containermaxprocs=0
package main

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/isolate/child"
	"mcpx.dev/mcpx/isolate/wire"
)

var channel = os.NewFile(child.Channel, "channel")

func main() {
	in, out := wire.NewReader(channel), wire.NewWriter(channel)
	for reply := (wire.Frame{Type: wire.Ready}); out.Write(reply) == nil; {
		header, err := in.Next()
		if err != nil {
			return
		}
		request, err := in.Frame(header)
		if err != nil {
			return
		}
		answer, err := act(string(request.Head), string(request.Body))
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			answer = unix.ErrnoName(errno)
		} else if err != nil {
			answer = err.Error()
		}
		reply = wire.Frame{Type: wire.Done, Head: []byte(answer)}
	}
}
