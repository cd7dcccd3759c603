package terminal

import (
	"fmt"
	"os"
	"strings"
)

// Bar shows progress through a number of bytes, on standard error if that is a terminal.
type Bar struct{ shown bool }

// Show redraws the bar. With a total of zero it shows only the count.
func (b *Bar) Show(label string, done, total int64) {
	if !Is(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return
	}
	const width = 24
	line := label + " " + Size(done)
	if total > 0 {
		filled := strings.Repeat("=", int(width*min(done, total)/total))
		line = fmt.Sprintf("%-11s [%-*s] %s of %s", label, width, filled, Size(done), Size(total))
	}
	fmt.Fprint(os.Stderr, "\r", line, "\x1b[K")
	b.shown = true
}

// Erase clears the bar's line.
func (b *Bar) Erase() {
	if b.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

// Size rounds a number of bytes for a person to read.
func Size(bytes int64) string { return fmt.Sprintf("%.1fMiB", float64(bytes)/(1<<20)) }
