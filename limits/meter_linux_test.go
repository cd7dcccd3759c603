package limits

import "testing"

const sampleStatus = "Name:\tx\\nVmRSS: 1 kB\nVmHWM:\t    9000 kB\nVmRSS:\t    5000 kB\nRssFile:\t    3000 kB\nVmData:\t   70000 kB\nVmPTE:\t      80 kB\nVmSwap:\t       4 kB\nThreads:\t5\n"

func TestParseStatus(t *testing.T) {
	want := footprint{held: 2084 * KiB, peak: 6000 * KiB, reserved: 70000 * KiB, threads: 5}
	if got, err := parseStatus([]byte(sampleStatus)); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if _, err := parseStatus([]byte("Name:\tx\nState:\tZ (zombie)\nThreads:\t2\n")); err == nil {
		t.Error("a process that shows no memory passed for an empty one")
	}
}

func FuzzParseStatus(f *testing.F) {
	f.Add([]byte(sampleStatus))
	f.Fuzz(func(t *testing.T, text []byte) {
		if got, _ := parseStatus(text); got.reserved < 0 || got.threads < 0 {
			t.Errorf("overflowed: %+v", got)
		}
	})
}
