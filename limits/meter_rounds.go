package limits

import (
	"sync"
	"time"
)

// A busy process is checked on every round, and a parked one on every few.
const (
	roundInterval = 5 * time.Millisecond
	parkedRounds  = 4
)

// rounds checks every started meter from one timer, which is not armed while there are none.
var rounds schedule

type schedule struct {
	mu     sync.Mutex
	visits map[*Meter]*visit
	armed  bool
	round  int
	due    []*visit
}

// visit belongs to the round in progress, and rounds never overlap.
type visit struct {
	meter *Meter
	clock time.Duration
	next  int // round
}

func (s *schedule) add(m *Meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.visits == nil {
		s.visits = map[*Meter]*visit{}
	}
	s.visits[m] = &visit{meter: m, clock: -1}
	if !s.armed {
		s.armed = true
		time.AfterFunc(roundInterval, s.run)
	}
}

func (s *schedule) remove(m *Meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.visits, m)
}

func (s *schedule) run() {
	for s.collect() {
		for _, v := range s.due {
			if !v.meter.check(&v.clock) {
				v.next = s.round + parkedRounds
			}
		}
		time.Sleep(roundInterval)
	}
}

// collect begins a round, or disarms the schedule if there is nothing to check.
func (s *schedule) collect() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.round++
	clear(s.due)
	s.due = s.due[:0]
	for _, v := range s.visits {
		if v.next <= s.round {
			s.due = append(s.due, v)
		}
	}
	s.armed = len(s.visits) > 0
	return s.armed
}
