package agent

import (
	"runtime"
	"sync/atomic"
	"time"
)

// yieldEvery is how often a request looks for a run queue while none is known. A yield costs about
// a microsecond, and a queue that is shorter than this is no threat to any target.
const yieldEvery = time.Millisecond

// runQueue shows the guard the requests that are waiting for the Go scheduler.
//
// A handler that burns CPU runs to its end, so the guard would see one request in flight on each
// core however many wait behind them. Instead an admitted request yields: those behind it reach
// the guard before it does its work, and are counted or refused. The queue is then behind the
// guard, like a worker pool's, and goroutines that are not requests count only for the time they take.
type runQueue struct {
	yielding atomic.Int32 // requests that have yielded and are yet to run again
	next     atomic.Int64 // when to look again, if there are none
}

func (q *runQueue) suspected(now time.Duration) bool {
	return int64(now) >= q.next.Load() || q.yielding.Load() > 0
}

// yield goes to the back of the run queue, and returns how long that took.
func (q *runQueue) yield(c *clock) time.Duration {
	began := c.now()
	q.next.Store(int64(began + yieldEvery))
	q.yielding.Add(1)
	runtime.Gosched()
	q.yielding.Add(-1)
	return c.now() - began
}

// yield lets other requests reach the guard, if this one was admitted by one. The request stood in
// the same queue before it was admitted, so the wait counts twice towards its latency.
func (p *Permit) yield() {
	guarded := p
	for guarded != nil && guarded.limiter.core.Params().Target == 0 {
		guarded = guarded.next
	}
	if guarded == nil {
		return
	}
	waited := guarded.limiter.runQueue.yield(&guarded.limiter.clock)
	for ; p != nil; p = p.next {
		p.ticket.Start -= waited
	}
}
