package restrict

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// archStartup is what any new program calls first.
var archStartup = []uint32{unix.SYS_ARCH_PRCTL}

// archRuntime holds the older forms of calls that runtimeRules allows. arm64 never had them.
var archRuntime = []uint32{
	unix.SYS_OPEN, unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS, unix.SYS_READLINK, unix.SYS_MKDIR, unix.SYS_RMDIR,
	unix.SYS_UNLINK, unix.SYS_RENAME, unix.SYS_LINK, unix.SYS_SYMLINK, unix.SYS_CHMOD, unix.SYS_DUP2, unix.SYS_PIPE,
	unix.SYS_POLL, unix.SYS_SELECT, unix.SYS_EPOLL_WAIT, unix.SYS_TIME, unix.SYS_ALARM,
}
