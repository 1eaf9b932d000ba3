package redisstore

import (
	"context"
	"slices"
	"sync"
	"time"
)

// maxWaiting ops may wait for one node. Past that, requests go to their fallback.
const maxWaiting = 32768

// lane carries ops to one node, in order and one round trip at a time. A lone caller makes its own
// round trip at once. Those who arrive meanwhile share the next, so nobody waits for company.
// A round trip is sent until it is answered, even when its requests have stopped waiting.
type lane struct {
	store *Store

	mu              sync.Mutex
	busy            bool // a goroutine is sending
	flying, waiting *roundTrip
	debts           map[string]*debt // by Redis key
	// A caller that gives up its own round trip costs a connection, so none makes one soon after trouble.
	waryUntil time.Duration
	watchdog
	breaker
}

// roundTrip is the ops that are sent together.
type roundTrip struct {
	ops  []*op
	sent time.Duration
	done chan struct{} // nil while nobody waits
	// abandoned is set, before done is closed, if the fallback is to decide the round trip's requests.
	abandoned bool
}

func (rt *roundTrip) abandon() {
	if !rt.abandoned {
		rt.abandoned = true
		rt.release()
	}
}

func (rt *roundTrip) release() {
	if rt.done != nil {
		close(rt.done)
	}
}

// do reports whether the op was answered in time. If not, the lane still owns it.
func (l *lane) do(o *op) bool {
	l.mu.Lock()
	switch {
	case l.health != answering:
		l.mu.Unlock()
		return false
	case !l.busy && l.store.now() >= l.waryUntil:
		return l.doAlone(o)
	}
	rt := l.joinLocked(o)
	l.mu.Unlock()
	if rt == nil {
		return false
	}
	<-rt.done
	return !rt.abandoned
}

// doAlone is called with mu held, and releases it.
func (l *lane) doAlone(o *op) bool {
	s, rt := l.store, &roundTrip{ops: []*op{o}}
	l.busy = true
	l.launchLocked(rt)
	ctx, cancel := l.impatientLocked(rt)
	defer cancel()
	l.mu.Unlock()
	unanswered, err := s.send(ctx, s.newCalls(rt.ops))
	if err != nil {
		return l.handOver(rt, unanswered, err)
	}
	l.land(rt)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.busy = false
	if l.waiting != nil || len(l.debts) > 0 || l.health != answering {
		l.startLocked()
	}
	return !rt.abandoned
}

// handOver leaves a caller's failed round trip to the background. If it only ran out of time, the
// delay may be this process's own, so the caller waits for the watchdog's word.
func (l *lane) handOver(rt *roundTrip, unanswered []*call, cause error) bool {
	s, done := l.store, make(chan struct{})
	l.mu.Lock()
	l.waryUntil = s.now() + sameTrouble
	handed := s.spawn(func() {
		if l.deliver(rt, unanswered) {
			l.drain()
		}
	})
	if !handed || s.now() < rt.sent+s.timeout {
		l.tripLocked(down, cause)
	}
	if rt.abandoned {
		l.mu.Unlock()
		return false
	}
	rt.done = done
	l.mu.Unlock()
	<-done
	return !rt.abandoned
}

// post sends an op that nobody waits for, as soon as Redis answers. It takes no lock of a Ledger.
// It reports false if the op cannot be sent.
func (l *lane) post(o *op) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.joinLocked(o) != nil
}

// offer is post, except that it does nothing and reports false while the breaker is open.
func (l *lane) offer(o *op) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health == answering && l.joinLocked(o) != nil
}

// joinLocked adds an op to the next round trip. It returns nil if the op cannot be sent.
func (l *lane) joinLocked(o *op) *roundTrip {
	if !l.startLocked() {
		return nil
	}
	if l.waiting == nil {
		l.waiting = &roundTrip{ops: make([]*op, 0, 16), done: make(chan struct{})}
	}
	if len(l.waiting.ops) >= maxWaiting {
		return nil
	}
	l.waiting.ops = append(l.waiting.ops, o)
	return l.waiting
}

// startLocked sees that a goroutine is sending, unless the Store is closed.
func (l *lane) startLocked() bool {
	l.busy = l.busy || l.store.spawn(l.drain)
	if !l.busy {
		l.dismissWaitingLocked()
	}
	return l.busy
}

// dismissWaitingLocked sends the requests that wait their turn to the fallback, and keeps the other ops.
func (l *lane) dismissWaitingLocked() {
	rt := l.waiting
	if rt == nil {
		return
	}
	l.waiting = nil
	if kept := slices.DeleteFunc(rt.ops, func(o *op) bool { return o.code == opTake }); len(kept) > 0 {
		l.waiting = &roundTrip{ops: kept, done: make(chan struct{})}
	}
	rt.abandon()
}

func (l *lane) drain() {
	for rt := l.next(); rt != nil; rt = l.next() {
		if !l.deliver(rt, l.store.newCalls(rt.ops)) {
			return
		}
		// A slow Redis gets no stream of trials, and a closing Store does not wait for it to mend.
		onlyTrial := len(rt.ops) == 1 && rt.ops[0].key == l.store.beside(rt.ops[0].key)
		if rt.abandoned && onlyTrial && !l.store.pause() {
			return
		}
	}
}

// next launches what there is to send, or ends the lane's busy spell and returns nil.
func (l *lane) next() *roundTrip {
	l.mu.Lock()
	defer l.mu.Unlock()
	rt := l.waiting
	l.waiting = nil
	if rt == nil {
		rt = &roundTrip{}
	}
	if l.health != answering {
		rt.ops = append(append(rt.ops, l.paymentsLocked()...), l.store.trial(l.trialKey))
	} else if len(l.debts) > 0 {
		rt.ops = append(l.paymentsLocked(), rt.ops...) // first, so that the verdicts allow for them
	}
	if len(rt.ops) == 0 {
		l.busy = false
		return nil
	}
	groupTakes(rt.ops)
	l.launchLocked(rt)
	return rt
}

// deliver sends a round trip's calls until they are all answered. It is false if the Store was closed first.
func (l *lane) deliver(rt *roundTrip, calls []*call) bool {
	s := l.store
	for tries := 1; ; tries++ {
		deadline := time.Now().Add(max(patience, s.timeout))
		ctx, cancel := context.WithDeadline(context.Background(), deadline)
		unanswered, err := s.send(ctx, calls)
		cancel()
		if err == nil {
			l.land(rt)
			return true
		}
		l.mu.Lock()
		// Running out of time is Redis's fault only if the watchdog agrees.
		if rt.abandoned || time.Now().Before(deadline) || s.stopped.Err() != nil {
			l.tripLocked(down, err)
		}
		l.mu.Unlock()
		// The second try goes at once, since a new connection is often all that is needed.
		if s.stopped.Err() != nil || tries > 1 && !s.pause() {
			return false
		}
		calls = unanswered
	}
}

// land passes on a round trip's results, in the order of Redis's answers.
func (l *lane) land(rt *roundTrip) {
	l.mu.Lock()
	l.flying = nil
	l.answeredLocked(rt)
	if !rt.abandoned {
		l.store.setClock(rt.ops[0].usage.At)
	}
	l.mu.Unlock()
	for _, o := range rt.ops {
		switch {
		case o.place != nil:
			o.place.landed(o, rt.abandoned)
		case o.debt != nil:
			l.paid(o)
		case o.code == opTake && rt.abandoned && o.granted > 0:
			// The fallback decided this request, and owes for it if it was admitted.
			l.post(&op{code: opGiveBack, key: o.key, rule: o.rule, oneCount: o.oneCount, amount: o.granted, usedAt: o.usage.At})
		case o.part != nil && !rt.abandoned:
			o.part.hear(o)
		}
	}
	if !rt.abandoned {
		rt.release()
	}
}
