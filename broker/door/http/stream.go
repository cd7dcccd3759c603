package httpdoor

import (
	"bytes"
	"net/http"
	"sync"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/limits"
)

const (
	// Items that come this close together leave in one write, as does the whole of a short run.
	gatherTime = 2 * time.Millisecond
	// A backlog this long means that the client is not keeping up.
	longBacklog = 64 * limits.KiB
)

// stream writes items as lines of JSON, or as server-sent events.
type stream struct {
	w      http.ResponseWriter
	events bool

	mu      sync.Mutex // guards the next three
	backlog bytes.Buffer
	timer   *time.Timer
	begun   bool

	writing sync.Mutex // guards the rest, and w
	closed  bool
	err     error
}

func newStream(r *Request, events bool) *stream {
	media := "application/x-ndjson"
	if events {
		media = "text/event-stream"
	}
	r.w.Header().Set("Content-Type", media)
	return &stream{w: r.w, events: events}
}

// send never blocks, so the sender must bound what it sends.
func (s *stream) send(item any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events {
		s.backlog.WriteString("data: ")
	}
	_ = api.NewEncoder(&s.backlog).Encode(item) // items are api types, whose raw JSON has been checked
	if s.events {
		s.backlog.WriteByte('\n')
	}
	if s.begun = true; s.timer == nil {
		s.timer = time.AfterFunc(gatherTime, func() { _ = s.flush() })
	}
}

// sendPaced is send for an unbounded sender, which it holds up while the client lags.
func (s *stream) sendPaced(item any) error {
	if s.send(item); s.lagging() {
		return s.flush()
	}
	return nil
}

func (s *stream) lagging() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog.Len() > longBacklog
}

func (s *stream) flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.writeBacklog(); !s.closed && s.err == nil {
		s.err = http.NewResponseController(s.w).Flush()
	}
	return s.err
}

func (s *stream) writeBacklog() {
	s.mu.Lock()
	backlog := s.backlog
	if s.timer != nil {
		s.timer.Stop()
	}
	s.backlog, s.timer = bytes.Buffer{}, nil
	s.mu.Unlock()
	if !s.closed && s.err == nil && backlog.Len() > 0 {
		_, s.err = backlog.WriteTo(s.w)
	}
}

// close writes the rest, and reports whether anything was ever sent.
func (s *stream) close() (begun bool) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.writeBacklog()
	s.closed = true
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.begun
}
