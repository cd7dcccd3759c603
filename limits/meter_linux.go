package limits

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// NewMeter prepares to meter a child of this process.
func NewMeter(pid int) (*Meter, error) {
	path := "/proc/" + strconv.Itoa(pid) + "/status"
	status, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	const schedulerClock = 2 // as clock_getcpuclockid(3) encodes it
	return newMeter(&processGauge{clock: int32(^pid<<3 | schedulerClock), status: status, text: make([]byte, 2*KiB)})
}

type processGauge struct {
	clock  int32
	status int
	text   []byte
}

func (g *processGauge) cpu() (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(g.clock, &now)
	return time.Duration(now.Nano()), err
}

func (g *processGauge) footprint() (footprint, error) {
	for {
		n, err := unix.Pread(g.status, g.text, 0)
		if err != nil {
			return footprint{}, err
		}
		if n < len(g.text) {
			return parseStatus(g.text[:n])
		}
		g.text = make([]byte, 2*n) // a user in many groups
	}
}

func (g *processGauge) close() { _ = unix.Close(g.status) }

// parseStatus reads proc_pid_status(5). The kernel escapes line breaks in the one field that a process can set, its name.
func parseStatus(text []byte) (footprint, error) {
	field := func(label string) int64 {
		_, rest, _ := bytes.Cut(text, []byte(label))
		line, _, _ := bytes.Cut(rest, []byte("\n"))
		n, _ := strconv.ParseUint(string(bytes.Trim(line, " \tkB")), 10, 48) // gVisor leaves some fields out
		return int64(n)
	}
	resident, files := field("\nVmRSS:"), field("\nRssFile:")
	if resident == 0 {
		return footprint{}, ErrUnmetered
	}
	return footprint{
		held:     (resident - files + field("\nVmSwap:") + field("\nVmPTE:")) * KiB,
		peak:     (field("\nVmHWM:") - files) * KiB,
		reserved: field("\nVmData:") * KiB,
		threads:  field("\nThreads:"),
	}, nil
}
