package guest

import (
	"encoding/json"
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"mcpx.dev/mcpx/isolate/child"
	"mcpx.dev/mcpx/isolate/wire"
)

// buildContainer turns fresh namespaces into the container that the broker plans, and gives that plan.
func buildContainer(channel io.Reader) (plan Plan, err error) {
	// The broker sends it once it has mapped our ids.
	if err := readHead(channel, &plan); err != nil {
		return plan, child.Step("reading the plan", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return plan, child.Step("making mounts private", err)
	}
	// Sources are opened as the broker's user: root's runtimes may lie where nobody else can look.
	entries, err := openEntries(plan)
	if err != nil {
		return plan, child.Step("opening the runtime's files", err)
	}
	if plan.Switch {
		if err := switchUser(plan.UID, plan.GID); err != nil {
			return plan, child.Step("leaving the root user", err)
		}
	}
	// After the switch, which clears it. Had the broker died by now, sending wire.Ready would fail.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return plan, child.Step("tying the guest to the broker", err)
	}
	if err := entries.Enter(); err != nil {
		return plan, child.Step("mounting the root", err)
	}
	if err := os.Chdir(plan.Cwd); err != nil {
		return plan, child.Step("mounting the root", err)
	}
	if err := unix.Sethostname([]byte(plan.Hostname)); err != nil {
		return plan, child.Step("naming the host", err)
	}
	return plan, child.Step("dropping capabilities", dropCapabilities(plan.Restart || plan.Replaced))
}

// readHead decodes the head of a frame after which the broker sends nothing unasked.
func readHead(channel io.Reader, into any) error {
	frames := wire.NewReader(channel)
	header, err := frames.Next()
	if err != nil {
		return err
	}
	frame, err := frames.Frame(header)
	if err != nil {
		return err
	}
	return json.Unmarshal(frame.Head, into)
}

func switchUser(uid, gid int) error {
	if err := syscall.Setgroups(nil); err != nil {
		return err
	}
	if err := syscall.Setresgid(gid, gid, gid); err != nil {
		return err
	}
	return syscall.Setresuid(uid, uid, uid)
}

func dropCapabilities(execFollows bool) error {
	// The bounding set matters only to execve, which no thread but this one will ever be allowed.
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err == unix.EINVAL {
			break // past the last that this kernel knows
		} else if err != nil {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var none [2]unix.CapUserData
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	if errno == unix.ENOTSUP && execFollows {
		return unix.Capset(&header, &none[0]) // under cgo; the other threads end with the exec
	} else if errno != 0 {
		return errno
	}
	return nil
}
