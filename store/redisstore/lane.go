package redisstore

import (
	"sync"
	"time"
)

const (
	// maxBatch keeps one script from holding Redis up for more than a fraction of a millisecond.
	maxBatch = 128
	// maxBatches may wait. Past that, requests go to their fallback.
	maxBatches = 256
)

// lane carries ops to one node, in order and one round trip at a time. A lone caller makes its own
// round trip at once. Those who arrive meanwhile share the next, so nobody waits for a batch to fill.
type lane struct {
	store    *Store
	watchdog watchdog

	mu      sync.Mutex
	busy    bool
	waiting []*batch
	breaker
}

type batch struct {
	ops   []*op
	since time.Duration
	done  chan struct{}
}

// do returns when the op has been answered, or has failed.
func (l *lane) do(o *op) {
	l.mu.Lock()
	if l.busy || l.open {
		b := l.join(o)
		if l.mu.Unlock(); b == nil {
			o.finish()
		} else {
			<-b.done
		}
		return
	}
	l.busy = true
	l.mu.Unlock()
	l.send(&batch{ops: []*op{o}, since: l.store.now()})

	l.mu.Lock()
	l.busy = len(l.waiting) > 0
	more := l.busy
	l.mu.Unlock()
	if more && !l.store.spawn(l.drain) {
		l.drain()
	}
}

// post sends an op that nobody waits for, or reports that it cannot. It takes no lock of a Ledger.
func (l *lane) post(o *op) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.busy && !l.open {
		l.busy = l.store.spawn(l.drain)
	}
	return l.busy && l.join(o) != nil
}

// join needs mu. It returns nil if the op cannot be sent.
func (l *lane) join(o *op) *batch {
	n := len(l.waiting)
	if l.open || n == maxBatches {
		return nil
	}
	if n == 0 || len(l.waiting[n-1].ops) == maxBatch {
		l.waiting = append(l.waiting, &batch{ops: make([]*op, 0, 16), since: l.store.now(), done: make(chan struct{})})
	}
	b := l.waiting[len(l.waiting)-1]
	b.ops = append(b.ops, o)
	return b
}

func (l *lane) drain() {
	for {
		l.mu.Lock()
		if l.busy = len(l.waiting) > 0; !l.busy {
			l.mu.Unlock()
			return
		}
		b, open := l.waiting[0], l.open
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		l.mu.Unlock()
		if open {
			b.finish()
		} else {
			l.send(b)
		}
		close(b.done)
	}
}

func (l *lane) send(b *batch) {
	s, sent := l.store, l.store.now()
	// The timeout runs from the first arrival, but a batch that has used it up waiting its turn
	// still gets a chance: that delay is no sign that Redis is failing.
	ctx := l.watchdog.start(max(b.since+s.timeout-sent, s.timeout/3))
	defer l.watchdog.stop()
	for _, o := range b.ops {
		o.sent = sent
	}
	if err := s.run(ctx, b.ops); err != nil {
		// These requests have used up their wait, and their next policy's node may be frozen too.
		if now := s.now(); s.cluster != nil && now-b.since >= s.timeout {
			s.hurryTo.Store(int64(now + s.timeout/3))
		}
		l.trip(b.unanswered(), err)
	}
	b.finish()
}

// unanswered is the key of an op that failed.
func (b *batch) unanswered() (key string) {
	for _, o := range b.ops {
		if !o.answered {
			key = o.key
		}
	}
	return key
}

func (b *batch) finish() {
	for _, o := range b.ops {
		o.finish()
	}
}
