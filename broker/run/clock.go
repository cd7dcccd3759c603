package run

import (
	"sync"
	"time"
)

// clock counts down a run's wall time. It starts paused, and runs while nothing pauses it.
type clock struct {
	mu     sync.Mutex
	expire func()
	left   time.Duration
	pauses int
	since  time.Time
	timer  *time.Timer
}

func newClock(allowed time.Duration, expire func()) *clock {
	return &clock{left: allowed, expire: expire, pauses: 1}
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.timer.Stop()
		c.left -= time.Since(c.since)
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses--; c.pauses == 0 {
		c.since, c.timer = time.Now(), time.AfterFunc(c.left, c.expire)
	}
}
