package agent

import "time"

// clock gives the limiters Unix time, so that windows line up across a fleet, yet never steps:
// it adds the monotonic time elapsed to the wall time at the start.
type clock struct {
	start time.Time
	unix  time.Duration
}

func newClock() clock {
	now := time.Now()
	return clock{now, time.Duration(max(0, now.UnixNano()))}
}

func (c *clock) now() time.Duration { return c.unix + time.Since(c.start) }
