package limits

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// Threads is how many threads a container may have.
const Threads = 256

// Usage is what a process has used since its meter started.
type Usage struct {
	CPU    time.Duration
	Memory int64 // peak
}

// footprint is a process's memory at one moment. Mapped files do not count: they are shared, and the kernel can drop them.
type footprint struct {
	held, peak int64
	reserved   int64 // what RLIMIT_DATA counts
	threads    int64
}

// gauge reads a process from outside.
type gauge interface {
	cpu() (time.Duration, error)
	footprint() (footprint, error)
	close()
}

// ErrUnmetered ends a process whose memory cannot be read: it is dying, or its main thread has left the others behind.
var ErrUnmetered = errors.New("its main thread ended")

const (
	// In this much CPU time a process touches a few megabytes at most, so its reading can wait a little.
	tooLittleToGrow = time.Millisecond
	readAtLatest    = 100 * time.Millisecond
)

// Meter holds one process to its CPU and memory limits, with no cgroup.
type Meter struct {
	mu        sync.Mutex
	gauge     gauge // nil once closed
	start     time.Duration
	reserved  int64
	used      Usage
	cpuLimit  time.Duration
	sizeLimit int64
	breach    error
	judgedAt  time.Duration // the CPU clock, at the rounds' last reading
	lastRead  time.Time
	end       func(cause error)
}

func newMeter(g gauge) (*Meter, error) {
	first, err := g.footprint()
	if err != nil {
		g.close()
		return nil, err
	}
	return &Meter{gauge: g, reserved: first.reserved, used: Usage{Memory: first.held}}, nil
}

// Backstop is a value for RLIMIT_DATA, in case the meter is starved. It is far above the limit,
// because runtimes reserve much more than they touch, and fail erratically when they cannot.
func (m *Meter) Backstop(memory int64) uint64 {
	return uint64(m.reserved) + 2*uint64(memory) + 2*GiB
}

// Start begins counting. Past a limit, end is called once, and must kill the process without blocking.
func (m *Meter) Start(cpu time.Duration, memory int64, end func(cause error)) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.gauge == nil {
		return ErrUnmetered
	}
	if m.start, err = m.gauge.cpu(); err != nil {
		return err
	}
	m.cpuLimit, m.sizeLimit, m.end, m.lastRead = cpu, memory, end, time.Now()
	rounds.add(m)
	return nil
}

// Usage reads the process now.
func (m *Meter) Usage() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.read()
	return m.used
}

// Close takes a last reading. Call it before the process is reaped, after which its id may be another's.
func (m *Meter) Close() Usage {
	rounds.remove(m)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.gauge != nil {
		m.read()
		m.gauge.close()
		m.gauge = nil
	}
	return m.used
}

// Breach is the first limit that any reading, the last included, found the process past.
func (m *Meter) Breach() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.breach
}

// read brings the usage up to date. A process that is gone keeps its last reading.
func (m *Meter) read() (ok bool) {
	if m.gauge == nil || m.end == nil {
		return false
	}
	clock, err := m.gauge.cpu()
	if err != nil {
		return false
	}
	now, err := m.gauge.footprint()
	m.used = Usage{CPU: clock - m.start, Memory: max(m.used.Memory, now.held, now.peak)}
	switch {
	case m.breach != nil:
	case now.held > m.sizeLimit:
		m.breach = &Exceeded{Key: Memory, Amount: m.sizeLimit}
	case m.used.CPU >= m.cpuLimit:
		m.breach = &Exceeded{Key: CPU, Amount: int64(m.cpuLimit)}
	case now.threads > Threads:
		m.breach = fmt.Errorf("the script started more than %d threads", Threads)
	}
	return err == nil
}

// check ends the process if it is past a limit, and reports whether it has run since the last check.
func (m *Meter) check(seen *time.Duration) (ran bool) {
	ran, cause := m.judge(seen)
	if cause != nil {
		rounds.remove(m)
		m.end(cause)
	}
	return ran
}

func (m *Meter) judge(seen *time.Duration) (ran bool, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.gauge == nil {
		return false, nil
	}
	// A process that has not run cannot have grown, and its clock is far cheaper to read than its memory.
	clock, err := m.gauge.cpu()
	ran, *seen = clock != *seen, clock
	if unread := clock - m.judgedAt; err == nil && (unread == 0 || unread < tooLittleToGrow && time.Since(m.lastRead) < readAtLatest) {
		return ran, nil
	}
	m.judgedAt, m.lastRead = clock, time.Now()
	if !m.read() {
		return true, ErrUnmetered
	}
	return true, m.breach
}
