package agent

import "time"

// leastStep of the wall clock is followed. Less may be a pause between reading it and the monotonic one.
const leastStep = 20 * time.Millisecond

// clock gives the limiters a time that never steps: it adds the monotonic time elapsed to the Unix
// time at the start. When the wall clock does step, they are told the difference as their Skew.
type clock struct {
	start time.Time
	unix  time.Duration
}

func newClock() clock {
	now := time.Now()
	return clock{now, time.Duration(max(0, now.UnixNano()))}
}

func (c *clock) now() time.Duration { return c.unix + time.Since(c.start) }

// skew is how far the wall clock is ahead of now.
func (c *clock) skew() time.Duration {
	t := time.Now()
	return time.Duration(max(0, t.UnixNano())) - (c.unix + t.Sub(c.start))
}

// followWallClock realigns the limiters after the wall clock is set, or the machine is suspended.
func (a *Agent) followWallClock() {
	a.mu.Lock()
	skew := a.clock.skew()
	stepped := (skew - a.sources.skew).Abs() >= leastStep
	a.mu.Unlock()
	if stepped {
		a.update(func(s *sources) { s.skew = skew })
	}
}
