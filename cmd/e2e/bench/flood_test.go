//go:build peers

package bench

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
)

// One user fills their runs and their queue with busy loops, while another runs trivial scripts.
func BenchmarkTrivialRunsBesideAFlood(b *testing.B) {
	system := testbed.NewSystem(b, "mcpx-broker", nil, "limits: {cpu: 200ms}").Up()
	flooder, other := system.User("").HTTP(), system.User("mcpx-second")
	ctx, stop := context.WithTimeout(b.Context(), time.Minute)
	var flood sync.WaitGroup
	defer flood.Wait()
	defer stop()
	for range 64 + 1024 + 16 {
		flood.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://mcpx/v1/exec", strings.NewReader(`{"source": "for (;;) {}"}`))
				if reply, err := flooder.Do(request); err == nil {
					reply.Body.Close()
				}
			}
		})
	}
	testbed.Eventually(b, "the queue is full", func() bool { return system.Status().Queued >= 1020 })

	times := make([]time.Duration, 500)
	for i := range times {
		n, started := fmt.Sprint(scripts.Add(1)), time.Now()
		mustPrint(b, other.Command("exec", "return "+n), n)
		times[i] = time.Since(started)
		time.Sleep(5 * time.Millisecond)
	}
	if ctx.Err() != nil {
		b.Fatal("the flood ended first")
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times), "median-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}
