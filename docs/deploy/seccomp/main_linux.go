// Command seccomp prints a profile for a Docker container in which mcpx runs: Docker's default, and the calls that make containers.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

func main() {
	profile := seccomp.DefaultProfile()
	allow := func(why string, args []specs.LinuxSeccompArg, names ...string) {
		rule := specs.LinuxSyscall{Names: names, Action: specs.ActAllow, Args: args}
		profile.Syscalls = append(profile.Syscalls, &seccomp.Syscall{LinuxSyscall: rule, Comment: "mcpx: " + why})
	}
	withFlag := func(flag uint64) []specs.LinuxSeccompArg {
		return []specs.LinuxSeccompArg{{Op: specs.OpMaskedEqual, Value: flag, ValueTwo: flag}}
	}
	allow("namespaces, together with a user namespace. The rules above are github.com/moby/profiles', under the Apache License 2.0", withFlag(unix.CLONE_NEWUSER), "clone")
	allow("the root of a server that runs from an image", withFlag(unix.CLONE_NEWNS), "unshare")
	allow("filling those namespaces; outside them, the kernel still asks for CAP_SYS_ADMIN", nil,
		"mount", "umount2", "pivot_root", "sethostname", "open_tree", "move_mount", "mount_setattr", "fsopen", "fsconfig", "fsmount")

	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(profile); err != nil {
		log.Fatal(err)
	}
}
