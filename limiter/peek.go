package limiter

import (
	"math"
	"time"
)

// Peek is Check for a cost too small to change the allowance. It is not counted as a request.
func (l *Limiter) Peek(req Request, now time.Duration) (v Verdict) {
	req.Cost = math.SmallestNonzeroFloat64
	c := l.lock(now)
	defer l.mu.Unlock()
	l.decide(c, &req, false, &v)
	var uncounted tally
	uncounted.count(c.Shadow, req.Cost, &v) // for what shadow mode makes of the verdict
	return v
}
