//go:build peers

package bench

import (
	"bytes"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// compare times ours and the peer's work in turns, so that both meet the same noise, with rest
// before each turn. It reports the medians, and ours over the peer's: below 1, mcpx is faster.
func compare(b *testing.B, rounds int, rest time.Duration, ours, peer func()) {
	b.Helper()
	var times [2][]time.Duration
	for round := -max(1, rounds/10); round < rounds; round++ { // the first few warm up
		for side, work := range [...]func(){ours, peer} {
			time.Sleep(rest)
			started := time.Now()
			if work(); round >= 0 {
				times[side] = append(times[side], time.Since(started))
			}
		}
	}
	report(b, "ms", median(times[0]), median(times[1]))
}

func report(b *testing.B, unit string, ours, peer float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "mcpx-"+unit)
	b.ReportMetric(peer, "peer-"+unit)
	b.ReportMetric(ours/peer, "ratio")
}

// median is in milliseconds.
func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// mustPrint runs a command whose output must hold want.
func mustPrint(b *testing.B, cmd *exec.Cmd, want string) {
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte(want)) {
		b.Fatalf("%.200s: %v: %.500s", cmd, err, out)
	}
}

// mustPost sends a request whose reply must hold want.
func mustPost(b *testing.B, client *http.Client, url, body, want string) {
	reply, err := client.Post(url, "application/json", bytes.NewBufferString(body))
	if err != nil {
		b.Error(err)
		return
	}
	defer reply.Body.Close()
	if out, err := io.ReadAll(reply.Body); err != nil || !bytes.Contains(out, []byte(want)) {
		b.Errorf("%s: %v: %.500s", url, err, out)
	}
}
