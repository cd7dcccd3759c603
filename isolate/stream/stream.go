// Package stream reaches a guest over a plain byte stream, such as an engine's attached stdin and stdout.
//
// The broker cannot see such a container's processes, so the guest stays as its first process and
// supervises a confined child, which can neither signal it, trace it nor reach its descriptors.
//
//	broker ► supervisor: one enforce frame, then the run's bytes as they are
//	supervisor ► broker: wire.Ready; the child's bytes in data frames; one ended frame
//
// Whatever the child writes is only ever the body of a data frame, so it cannot forge its usage or
// its end. Each frame holds the usage so far, and any limit that it is past, so the broker never has to ask.
package stream

import (
	"encoding/binary"
	"errors"
	"time"

	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/wire"
	"mcpx.dev/mcpx/limits"
)

const (
	enforce wire.Type = 40 + iota // head: isolate.Limits
	data                          // head: limits.Usage; id: which limit it is past
	ended                         // as data; body: why it ended
)

const chunkSize = 64 << 10

// Patience is how long a supervisor waits for a script, in case its broker has died and the stream stays open.
const Patience = 15 * time.Minute

// The id of a frame from a child that is past a limit.
const (
	pastCPU = 1 + iota
	pastMemory
	pastDeadline
)

func pack(fixedSize any) []byte {
	head, _ := binary.Append(nil, binary.BigEndian, fixedSize) // fails only for other types
	return head
}

func unpack(head []byte, into any) error {
	_, err := binary.Decode(head, binary.BigEndian, into)
	return err
}

func frameOf(kind wire.Type, exit isolate.Exit, body []byte) wire.Frame {
	frame := wire.Frame{Type: kind, Head: pack(limits.Usage{CPU: exit.CPU, Memory: exit.Memory}), Body: body}
	if exceeded, ok := errors.AsType[*limits.Exceeded](exit.Cause); ok {
		frame.ID = map[limits.Key]uint32{limits.CPU: pastCPU, limits.Memory: pastMemory, limits.Timeout: pastDeadline}[exceeded.Key]
	}
	return frame
}

func endedFrame(exit isolate.Exit) wire.Frame {
	if exit.Cause == nil {
		return frameOf(ended, exit, nil)
	}
	return frameOf(ended, exit, []byte(exit.Cause.Error()))
}

// limitIn gives the limit that a frame says the child is past, if any.
func limitIn(frame wire.Frame, l isolate.Limits) error {
	switch frame.ID {
	case pastCPU:
		return &limits.Exceeded{Key: limits.CPU, Amount: int64(l.CPU)}
	case pastMemory:
		return &limits.Exceeded{Key: limits.Memory, Amount: l.Memory}
	case pastDeadline:
		return &limits.Exceeded{Key: limits.Timeout, Amount: int64(l.Deadline)}
	}
	return nil
}
