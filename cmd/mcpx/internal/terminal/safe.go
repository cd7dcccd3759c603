// Package terminal keeps untrusted text from acting on a terminal or a CI log.
package terminal

import (
	"fmt"
	"io"
	"os"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Is reports whether a file is a terminal.
func Is(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Guard guards standard output and error. Where they lead to one place, as after 2>&1, they
// are one writer, since a command could otherwise be written half to each.
func Guard(stdout, stderr *os.File) (out, errs io.Writer) {
	if out = guard(stdout); out != stdout {
		first, _ := stdout.Stat()
		if second, _ := stderr.Stat(); os.SameFile(first, second) {
			return out, out
		}
	}
	return out, guard(stderr)
}

// guard gives file itself where output is data, and Safe(file) where a terminal or a CI runner may read it.
// A CI log cannot be told from any other pipe, so in CI only regular files get exact output.
func guard(file *os.File) io.Writer {
	if Is(file) {
		return Safe(file)
	}
	for _, name := range [...]string{"CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "TEAMCITY_VERSION", "JENKINS_URL"} {
		if value := os.Getenv(name); value != "" && value != "false" && value != "0" {
			if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
				return Safe(file)
			}
		}
	}
	return file
}

// Safe writes control characters, and the character that would complete a workflow command
// ("::" at the start of a line, "##[" or "##vso[" anywhere), as \uXXXX. JSON keeps its meaning.
func Safe(out io.Writer) io.Writer { return &safeWriter{out: out} }

type safeWriter struct {
	mu     sync.Mutex
	out    io.Writer
	line   lineState
	hashes int // how many # came last, letters aside
}

type lineState int

const (
	blankSoFar lineState = iota
	oneColon
	inText
)

func (w *safeWriter) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	safe := make([]byte, 0, len(text))
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		rest = rest[size:]
		endsLine := r == '\n' || r == '\r' && len(rest) > 0 && rest[0] == '\n'
		acts := unicode.IsControl(r) && r != '\t' && !endsLine || unicode.Is(unicode.Bidi_Control, r) ||
			r == ':' && w.line == oneColon || r == '[' && w.hashes >= 2
		if acts {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
		w.advance(r)
	}
	_, err := w.out.Write(safe)
	return len(text), err
}

func (w *safeWriter) advance(r rune) {
	switch {
	case r == '\n':
		w.line = blankSoFar
	case w.line == blankSoFar && r == ':':
		w.line = oneColon
	case w.line != blankSoFar || !unicode.IsSpace(r):
		w.line = inText
	}
	if r == '#' {
		w.hashes++
	} else if !unicode.IsLetter(r) {
		w.hashes = 0
	}
}
