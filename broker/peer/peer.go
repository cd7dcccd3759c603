// Package peer asks the kernel who is at the other end of a Unix socket.
package peer

import (
	"cmp"
	"net"
)

// UID gives the user id of the process that made, or listens at, the other end.
func UID(conn *net.UnixConn) (uid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	controlErr := raw.Control(func(fd uintptr) { uid, err = socketUID(int(fd)) })
	return uid, cmp.Or(controlErr, err)
}
