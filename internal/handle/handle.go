package handle

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/limiter"
)

// Handle holds a policy's limiter and the clock that it runs on.
type Handle struct {
	limiter *limiter.Limiter
	now     func() time.Duration
	streams atomic.Uint64
}

// New returns the Handle for an agent.Limiter to embed.
func New(l *limiter.Limiter, now func() time.Duration) Handle { return Handle{limiter: l, now: now} }

func (h *Handle) handle() *Handle { return h }

// Limiter is an *agent.Limiter.
type Limiter interface{ handle() *Handle }

// Params returns what l enforces now: its share of the setting, after any override.
// The pointer changes when they do. The caller must not change them.
func Params(l Limiter) *limiter.Params { return l.handle().limiter.Params() }

// Streams counts l's requests that were answered with a stream of events or messages.
func Streams(l Limiter) *atomic.Uint64 { return &l.handle().streams }

// Together calls decide for each of a request's n claims. Those that may wait for Redis are decided at
// the same time, so that they share round trips. limiterOf returns nil for a claim with no limiter.
func Together(n int, limiterOf func(i int) Limiter, decide func(i int)) {
	var others sync.WaitGroup
	own := -1 // the claim that this goroutine takes to Redis
	for i := range n {
		switch l := limiterOf(i); {
		case l == nil || Params(l).Shared == nil:
			decide(i)
		case own < 0:
			own = i
		default:
			others.Go(func() { decide(i) })
		}
	}
	if own >= 0 {
		decide(own)
	}
	others.Wait()
}

// Now reads l's clock.
func Now(l Limiter) time.Duration { return l.handle().now() }

// TakeBack leaves l as if it had never admitted a request that another policy has refused, and
// corrects what remains in v, its verdict. A window that has ended since chargedAt, by the clock that
// Now reads, keeps its charge. t is nil unless the request was acquired.
func TakeBack(l Limiter, t *limiter.Ticket, req limiter.Request, v *limiter.Verdict, chargedAt time.Duration) {
	h := l.handle()
	if t == nil {
		t = &limiter.Ticket{}
	}
	if v.Refused() || v.Shadowed != limiter.Admitted { // it is not counted as admitted
		h.limiter.Drop(t, h.now())
		if v.Recorded && h.limiter.Refundable(req, chargedAt, h.now()) {
			h.limiter.Settle(req, 0, h.now())
		}
		return
	}
	h.limiter.Undo(t, req, chargedAt, h.now())
	v.Remaining += cmp.Or(req.Cost, 1)
}
