// Package stamp tells cheaply whether a file has changed since it was read.
package stamp

import (
	"time"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever its file does. It has the time of the inode's change, which `cp -p` and
// `touch` cannot set back.
type Stamp struct {
	inode         uint64
	size, changed int64
}

// Of stamps a file, and is called before the file is read. A file that cannot be found has the zero Stamp.
func Of(path string) Stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return Stamp{}
	}
	return Stamp{stat.Ino, stat.Size, stat.Ctim.Nano()}
}

// Settled is false while a second edit could fall in the same tick of the file system's clock, and leave the same stamp.
func (s Stamp) Settled() bool {
	tick := 20 * time.Millisecond
	if s.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, s.changed)).Abs() >= tick
}
