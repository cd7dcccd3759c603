package confine

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

type process struct {
	pid    int
	memory int64
}

// descendants lists the warden's. None can leave: orphans become the warden's children.
func descendants() []process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		text, _ := os.ReadFile("/proc/" + entry.Name() + "/status")
		status := string(text)
		parent := int(field(status, "PPid"))
		// Mapped files are left out: each of a browser's processes would count the same libraries.
		kib := field(status, "RssAnon") + field(status, "RssShmem") + field(status, "VmSwap")
		children[parent] = append(children[parent], process{pid, kib << 10})
	}
	all := children[os.Getpid()]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i].pid]...)
		delete(children, all[i].pid)
	}
	return all
}

func field(status, name string) int64 {
	_, rest, _ := strings.Cut(status, "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.ParseInt(strings.Trim(line, " \tkB"), 10, 64)
	return n
}

func memoryOfAll() (total int64) {
	for _, p := range descendants() {
		total += p.memory
	}
	return total
}

func signalAll(_ int, signal syscall.Signal) {
	for _, p := range descendants() {
		_ = syscall.Kill(p.pid, signal)
	}
}
