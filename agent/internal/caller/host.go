package caller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/outbound"
	"github.com/flyball/flyball/internal/handle"
)

// maxWaiting caps the calls that wait for one host.
const maxWaiting = 10_000

// host is the state of one destination. Calls that must wait form a line, and only the one at
// its head asks for a turn, so a change of pace reaches them all and order is kept.
type host struct {
	name   string
	config *Config
	epoch  time.Time
	head   chan struct{} // holds a value while some call is at the head
	news   chan struct{} // wakes the head when an answer arrives

	mu        sync.Mutex
	pacer     *outbound.Pacer
	waiting   int
	lastSent  time.Time
	roundTrip time.Duration // a recent mean
}

func newHost(name string, c *Config) *host {
	now := time.Now()
	return &host{
		name: name, config: c, epoch: now, lastSent: now, pacer: outbound.NewPacer(c.Rate, c.Burst, 0),
		head: make(chan struct{}, 1), news: make(chan struct{}, 1),
	}
}

// Attempt is one request that may be sent.
type Attempt struct {
	// Permit is the request's place under the Config's Limiter. It is nil without one,
	// and once the attempt has been refused or has failed.
	Permit *agent.Permit

	host *host
	turn outbound.Turn
	sent time.Time
}

// Observe tells the host's pacer how the attempt ended.
func (a *Attempt) Observe(o Outcome) {
	if o.Failed || o.Refused {
		a.Permit.Drop()
		a.Permit = nil
	}
	if o.Failed {
		return
	}
	h, now := a.host, time.Now()
	h.mu.Lock()
	h.pacer.Observe(a.turn, o.Answer, now.Sub(h.epoch))
	if !o.Refused {
		h.roundTrip += (now.Sub(a.sent) - h.roundTrip) / 4
	}
	h.mu.Unlock()
	select {
	case h.news <- struct{}{}:
	default:
	}
}

// giveUpAt is the latest time at which a call is worth sending. It leaves time for the answer:
// otherwise, under overload, every call would be sent just as its deadline ran out.
func (h *host) giveUpAt(ctx context.Context) time.Time {
	now, patience := time.Now(), h.config.MaxWait
	if deadline, ok := ctx.Deadline(); ok {
		left := deadline.Sub(now)
		h.mu.Lock()
		patience = min(patience, left-max(2*h.roundTrip, left/20))
		h.mu.Unlock()
	}
	return now.Add(patience)
}

// admit waits for a turn, and fails as soon as it can tell that none will come by giveUp.
func (h *host) admit(ctx context.Context, giveUp time.Time) (Attempt, error) {
	if err := ctx.Err(); err != nil {
		return Attempt{}, err
	}
	h.mu.Lock()
	first := h.waiting == 0
	h.mu.Unlock()
	if first {
		if a, wait, err := h.try(ctx, giveUp); wait == 0 || err != nil {
			return a, err
		}
	}
	if err := h.join(giveUp); err != nil {
		return Attempt{}, err
	}
	defer h.leave()
	select {
	case h.head <- struct{}{}:
		defer func() { <-h.head }()
	case <-ctx.Done():
		return Attempt{}, ctx.Err()
	case <-time.After(time.Until(giveUp)):
		h.mu.Lock()
		defer h.mu.Unlock()
		return Attempt{}, h.notSent(agent.Expired, h.expectedWait())
	}
	for {
		a, wait, err := h.try(ctx, giveUp)
		if wait == 0 || err != nil {
			return a, err
		}
		if err := sleep(ctx, wait, h.news); err != nil {
			return Attempt{}, err
		}
	}
}

func (h *host) join(giveUp time.Time) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch wait := h.expectedWait(); {
	case wait > time.Until(giveUp):
		return h.notSent(agent.OverRate, wait)
	case h.waiting >= maxWaiting:
		return h.notSent(agent.QueueFull, wait)
	}
	h.waiting++
	return nil
}

func (h *host) leave() {
	h.mu.Lock()
	h.waiting--
	h.mu.Unlock()
}

// expectedWait is for a call that joins the line now. It needs mu.
func (h *host) expectedWait() time.Duration {
	wait := h.pacer.Wait(h.waiting, time.Since(h.epoch))
	if l := h.config.Limiter; l != nil {
		if p := handle.Params(l); !p.Shadow && !p.Rule.Unlimited && p.Rule.Rate > 0 {
			turns := float64(h.waiting)
			if p.Rule.Algorithm.Windowed() {
				turns -= p.Rule.Capacity() // a new window may be about to begin
			}
			wait = max(wait, time.Duration(min(turns/p.Rule.Rate, 1e9)*float64(time.Second)))
		}
	}
	return wait
}

// try takes a turn, or says how long until it is worth trying again, or fails if that is too late.
func (h *host) try(ctx context.Context, giveUp time.Time) (a Attempt, wait time.Duration, err error) {
	if h.config.Limiter != nil {
		// The policy's allowance is not spent on a call that the host would hold back.
		h.mu.Lock()
		wait = h.pacer.Wait(0, time.Since(h.epoch))
		h.mu.Unlock()
		if wait == 0 {
			a.Permit, wait, err = h.acquire(ctx, giveUp)
			if a.Permit == nil {
				return Attempt{}, wait, err
			}
		}
	}
	if wait == 0 {
		h.mu.Lock()
		a.host, a.sent = h, time.Now()
		a.turn, wait = h.pacer.Take(a.sent.Sub(h.epoch))
		h.lastSent = a.sent
		h.mu.Unlock()
		if wait == 0 {
			return a, 0, nil
		}
		a.Permit.Drop()
	}
	if wait > time.Until(giveUp) {
		err = h.notSent(agent.OverRate, wait)
	}
	return Attempt{}, wait, err
}

// acquire asks the policy, with the host's name as the key.
func (h *host) acquire(ctx context.Context, giveUp time.Time) (*agent.Permit, time.Duration, error) {
	bounded, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	permit, err := h.config.Limiter.Acquire(bounded, agent.Request{Key: h.name})
	if err == nil {
		return &permit, 0, nil
	}
	if ctx.Err() != nil {
		return nil, 0, ctx.Err()
	}
	refusal, ok := errors.AsType[*agent.Refusal](err)
	if !ok {
		return nil, 0, err
	}
	wait := max(refusal.RetryAfter, time.Millisecond)
	if wait > time.Until(giveUp) {
		return nil, 0, err
	}
	return nil, min(wait, time.Second), nil // the policy may be raised meanwhile
}

// mayRetry spends one of the host's retries, unless the retry could not be sent in time.
func (h *host) mayRetry(backoff time.Duration, giveUp time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return max(backoff, h.expectedWait()) <= time.Until(giveUp) && h.pacer.Retry()
}

func (h *host) busyUntil() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lastSent.Add(h.expectedWait())
}

func (h *host) notSent(reason agent.Reason, wait time.Duration) error {
	return notSentError{&agent.Refusal{Reason: reason, RetryAfter: wait}, h.name}
}

// notSentError is a refusal by the pacer, which has no policy to name.
type notSentError struct {
	refusal *agent.Refusal
	host    string
}

func (e notSentError) Error() string {
	return fmt.Sprintf("request not sent: the rate limit of %s leaves no turn for %v", e.host, e.refusal.RetryAfter.Round(time.Millisecond))
}

func (e notSentError) Unwrap() error { return e.refusal }
