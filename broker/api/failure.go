// Package api holds the types that clients and the broker share. It imports only the standard library.
package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// Kind sorts failures by what a caller can do about them.
type Kind string

// Kinds of failure.
const (
	KindUsage       Kind = "usage" // a bad request, config or policy file: nothing ran
	KindSyntax      Kind = "syntax"
	KindType        Kind = "type"
	KindScript      Kind = "script"
	KindTool        Kind = "tool"
	KindDenied      Kind = "denied"
	KindLimit       Kind = "limit"
	KindUnavailable Kind = "unavailable"
	KindCancelled   Kind = "cancelled"
)

// Exit codes, beside what a script gives to exit.
const (
	ExitFailed      = 1
	ExitUsage       = 2
	ExitUnavailable = 69
	ExitDenied      = 77
	ExitTimeout     = 124
	ExitLimit       = 125
	ExitInterrupted = 130
)

// Failure says what went wrong and what to do about it.
type Failure struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Limit   string `json:"limit,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line"`
	Hint    string `json:"hint,omitempty"`
	// Missing are the paths at which a script's imports may be. Nothing ran; send it again with those files.
	Missing []string `json:"missing,omitempty"`
}

// Failf makes a Failure.
func Failf(kind Kind, format string, args ...any) *Failure {
	return &Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the hint and returns f.
func (f *Failure) WithHint(format string, args ...any) *Failure {
	f.Hint = fmt.Sprintf(format, args...)
	return f
}

func (f *Failure) Error() string { return f.Message }

// Text gives the place, the message and, on a line of its own, the hint.
func (f *Failure) Text() string {
	text := f.Message
	if f.Line > 0 && (f.File == "" || !strings.Contains(text, f.File+":")) {
		text = fmt.Sprintf("%s:%d: %s", cmp.Or(f.File, "line"), f.Line, text)
	}
	if f.Hint != "" {
		text += "\nhint: " + f.Hint
	}
	return text
}

// ExitCode is what a command that fails so exits with.
func (f *Failure) ExitCode() int {
	switch f.Kind {
	case KindUsage:
		return ExitUsage
	case KindUnavailable:
		return ExitUnavailable
	case KindDenied:
		return ExitDenied
	case KindCancelled:
		return ExitInterrupted
	case KindLimit:
		if f.Limit == "timeout" {
			return ExitTimeout
		}
		return ExitLimit
	}
	return ExitFailed
}

// AsFailure describes any error as a new Failure, of the given kind unless it wraps a Failure
// or a cancellation. An error with a method Hint() string gives its hint.
func AsFailure(err error, otherwise Kind) *Failure {
	described := Failure{Kind: otherwise}
	if wrapped, ok := errors.AsType[*Failure](err); ok {
		described = *wrapped
	} else if errors.Is(err, context.Canceled) {
		described.Kind = KindCancelled
	}
	if hinted, ok := errors.AsType[hintedError](err); ok {
		described.Hint = hinted.Hint()
	}
	described.Message = err.Error()
	return &described
}

type hintedError interface {
	error
	Hint() string
}
