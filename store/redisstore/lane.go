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
// round trip at once. Those who arrive meanwhile share the next, so nobody waits for a batch to fill.
// A batch is sent until it is answered, even when its requests have stopped waiting.
type lane struct {
	store *Store

	mu              sync.Mutex
	busy            bool // a goroutine is sending
	flying, waiting *batch
	debts           map[string]*debt // by Redis key
	// A caller that gives up its own round trip costs a connection, so none makes one soon after trouble.
	waryUntil time.Duration
	watchdog
	breaker
}

type batch struct {
	ops  []*op
	sent time.Duration
	done chan struct{} // nil while nobody waits
	// abandoned is set, before done is closed, if the fallback is to decide the batch's requests.
	abandoned bool
}

func (b *batch) abandon() {
	if !b.abandoned {
		b.abandoned = true
		b.release()
	}
}

func (b *batch) release() {
	if b.done != nil {
		close(b.done)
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
	b := l.join(o)
	l.mu.Unlock()
	if b == nil {
		return false
	}
	<-b.done
	return !b.abandoned
}

// doAlone is called with mu held, and releases it.
func (l *lane) doAlone(o *op) bool {
	s, b := l.store, &batch{ops: []*op{o}}
	l.busy = true
	l.launch(b)
	ctx := l.impatient(b)
	l.mu.Unlock()
	unanswered, err := s.send(ctx, s.newCalls(b.ops))
	if err != nil {
		return l.handOver(b, unanswered, err)
	}
	l.land(b)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.busy = false
	if l.waiting != nil || len(l.debts) > 0 || l.health != answering {
		l.start()
	}
	return !b.abandoned
}

// handOver leaves a caller's failed round trip to the background. If it only ran out of time, the
// delay may be this process's own, so the caller waits for the watchdog's word.
func (l *lane) handOver(b *batch, unanswered []*call, cause error) bool {
	s, done := l.store, make(chan struct{})
	l.mu.Lock()
	l.waryUntil = s.now() + sameTrouble
	handed := s.spawn(func() {
		if l.deliver(b, unanswered) {
			l.drain()
		}
	})
	if !handed || s.now() < b.sent+s.timeout {
		l.trip(down, cause)
	}
	if b.abandoned {
		l.mu.Unlock()
		return false
	}
	b.done = done
	l.mu.Unlock()
	<-done
	return !b.abandoned
}

// post sends an op that nobody waits for, as soon as Redis answers. It takes no lock of a Ledger.
func (l *lane) post(o *op) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.join(o)
}

// offer is post, except that it does nothing and reports false while the breaker is open.
func (l *lane) offer(o *op) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health == answering && l.join(o) != nil
}

// join needs mu. It returns nil if the op cannot be sent.
func (l *lane) join(o *op) *batch {
	if !l.start() {
		return nil
	}
	if l.waiting == nil {
		l.waiting = &batch{ops: make([]*op, 0, 16), done: make(chan struct{})}
	}
	if len(l.waiting.ops) >= maxWaiting {
		return nil
	}
	l.waiting.ops = append(l.waiting.ops, o)
	return l.waiting
}

// start sees that a goroutine is sending, unless the Store is closed. It needs mu.
func (l *lane) start() bool {
	l.busy = l.busy || l.store.spawn(l.drain)
	if !l.busy {
		l.dismissWaiting()
	}
	return l.busy
}

// dismissWaiting sends the requests that wait their turn to the fallback, and keeps the other ops. It needs mu.
func (l *lane) dismissWaiting() {
	b := l.waiting
	if b == nil {
		return
	}
	l.waiting = nil
	if kept := slices.DeleteFunc(b.ops, func(o *op) bool { return o.code == opTake }); len(kept) > 0 {
		l.waiting = &batch{ops: kept, done: make(chan struct{})}
	}
	b.abandon()
}

func (l *lane) drain() {
	for b := l.next(); b != nil; b = l.next() {
		if !l.deliver(b, l.store.newCalls(b.ops)) {
			return
		}
		// A slow Redis gets no stream of trials, and a closing Store does not wait for it to mend.
		onlyTrial := len(b.ops) == 1 && b.ops[0].key == l.store.beside(b.ops[0].key)
		if b.abandoned && onlyTrial && !l.store.pause() {
			return
		}
	}
}

// next launches what there is to send, or ends the lane's busy spell and returns nil.
func (l *lane) next() *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.waiting
	l.waiting = nil
	if b == nil {
		b = &batch{}
	}
	if l.health != answering {
		b.ops = append(append(b.ops, l.payments()...), l.store.trial(l.trialKey))
	} else if len(l.debts) > 0 {
		b.ops = append(l.payments(), b.ops...) // first, so that the verdicts allow for them
	}
	if len(b.ops) == 0 {
		l.busy = false
		return nil
	}
	l.launch(b)
	return b
}

// deliver sends a batch's calls until they are all answered. It is false if the Store was closed first.
func (l *lane) deliver(b *batch, calls []*call) bool {
	s := l.store
	for tries := 1; ; tries++ {
		ctx := deadlineContext{context.Background(), time.Now().Add(max(patience, s.timeout))}
		unanswered, err := s.send(ctx, calls)
		if err == nil {
			l.land(b)
			return true
		}
		l.mu.Lock()
		// Running out of time is Redis's fault only if the watchdog agrees.
		if b.abandoned || time.Now().Before(ctx.deadline) || s.stopped.Err() != nil {
			l.trip(down, err)
		}
		l.mu.Unlock()
		// The second try goes at once, since a new connection is often all that is needed.
		if s.stopped.Err() != nil || tries > 1 && !s.pause() {
			return false
		}
		calls = unanswered
	}
}

// land passes on a batch's results, in the order of Redis's answers.
func (l *lane) land(b *batch) {
	l.mu.Lock()
	l.flying = nil
	l.answered(b)
	if !b.abandoned {
		l.store.setClock(b.ops[0].usage.At)
	}
	l.mu.Unlock()
	for _, o := range b.ops {
		switch {
		case o.debt != nil:
			l.paid(o)
		case o.code == opTake && b.abandoned && o.granted > 0:
			// The fallback decided this request, and owes for it if it was admitted.
			l.post(&op{code: opGiveBack, key: o.key, rule: o.rule, amount: o.granted, usedAt: o.usage.At})
		case o.part != nil && !b.abandoned:
			o.part.hear(o)
		}
	}
	if !b.abandoned {
		b.release()
	}
}
