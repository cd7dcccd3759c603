package terminal

import (
	"fmt"
	"os"
	"time"
)

// Spin shows that something slow is going on, on standard error if that is a terminal.
// Nothing appears for work that ends within the delay. stop erases it, and must be called once.
func Spin(label string, delay time.Duration) (stop func()) {
	if !Is(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	stopping := make(chan struct{})
	go func() {
		erase := ""
		for turn := 0; ; turn, delay, erase = turn+1, 100*time.Millisecond, "\r\x1b[K" {
			select {
			case <-time.After(delay):
				fmt.Fprintf(os.Stderr, "\r%c ", `|/-\`[turn%4])
				fmt.Fprint(Safe(os.Stderr), label)
			case <-stopping:
				fmt.Fprint(os.Stderr, erase)
				stopping <- struct{}{}
				return
			}
		}
	}()
	return func() {
		stopping <- struct{}{}
		<-stopping
	}
}
