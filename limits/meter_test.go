package limits

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// fakeProcess uses a whole processor from the moment that it wakes.
type fakeProcess struct {
	mu    sync.Mutex
	wakes time.Time
	size  footprint
	reads int
}

func (p *fakeProcess) cpu() (time.Duration, error) {
	return time.Second + max(0, time.Since(p.wakes)), nil
}

func (p *fakeProcess) footprint() (footprint, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reads++
	return p.size, nil
}

func (p *fakeProcess) close() {}

func TestMeterEndsAProcessPastALimit(t *testing.T) {
	const cpu, memory = 2 * time.Second, 64 * MiB
	for want, size := range map[string]footprint{
		"the script used its 2s of CPU":            {held: memory, threads: Threads},
		"the script used its 64MiB of memory":      {held: memory + 1},
		"the script started more than 256 threads": {threads: Threads + 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			process := &fakeProcess{wakes: time.Now().Add(time.Minute + time.Millisecond), size: size}
			meter, _ := newMeter(process)
			ended := make(chan error)
			if err := meter.Start(cpu, memory, func(cause error) { ended <- cause }); err != nil {
				t.Fatal(err)
			}
			if cause := <-ended; cause.Error() != want {
				t.Errorf("ended by %q, want %q", cause, want)
			}
			if used := meter.Close(); used.CPU > cpu+roundInterval || used.Memory != size.held {
				t.Errorf("used %+v", used)
			}
			time.Sleep(time.Second)
			if rounds.collect() {
				t.Error("the schedule is still armed")
			}
		})
	}
}

func TestMeterLeavesAParkedProcessAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		process := &fakeProcess{wakes: time.Now().Add(time.Hour)}
		meter, _ := newMeter(process)
		if err := meter.Start(time.Second, MiB, func(cause error) { t.Error(cause) }); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if used := meter.Close(); used.CPU != 0 || process.reads > 3 {
			t.Errorf("used %+v, and its memory was read %d times", used, process.reads)
		}
		time.Sleep(time.Second)
	})
}
