package redisstore

import (
	"context"
	"runtime"
	"time"
)

const (
	// looks is how often the watchdog checks on a round trip in the second half of its timeout.
	looks = 5
	// A look that this process was too busy to take on time is worth one turn of its scheduler,
	// and this many count as one look. A new connection and a call on it take about eight turns.
	turnsPerLook = 4
	// perOp lengthens the timeout of a large round trip, whose size is this process's doing. It is
	// a few times what an op takes in a cluster, where each is a call.
	perOp = 50 * time.Microsecond
)

// watchdog decides when Redis is late. The clock alone cannot: in a busy or throttled process a
// reply may wait longer to be read than Redis took to send it. The lane's mu guards it.
type watchdog struct {
	watching bool
	onTime   context.Context // ends when Redis is late; nil until it is needed
	cancel   context.CancelFunc
}

// launchLocked starts timing a round trip.
func (l *lane) launchLocked(rt *roundTrip) {
	l.flying, rt.sent = rt, l.store.now()
	for _, o := range rt.ops {
		o.sent = rt.sent
	}
	if !l.watching {
		l.watching = true
		time.AfterFunc(l.store.timeout/2, l.watch)
	}
}

// impatientLocked is the context of a round trip that a request makes for itself.
func (l *lane) impatientLocked(rt *roundTrip) (context.Context, context.CancelFunc) {
	if l.onTime == nil {
		l.onTime, l.cancel = context.WithCancel(context.Background())
	}
	return context.WithDeadline(l.onTime, l.store.epoch.Add(rt.sent+l.store.timeout))
}

func (l *lane) watch() {
	s := l.store
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.flying != nil && !l.flying.abandoned {
		rt := l.flying
		if wait := rt.sent + s.timeout/2 + time.Duration(len(rt.ops))*perOp - s.now(); wait > 0 {
			time.AfterFunc(wait, l.watch)
			return
		}
		for turns := 0; turns < looks*turnsPerLook && l.flying == rt; {
			l.mu.Unlock()
			turns += look(s.timeout / 2 / looks)
			l.mu.Lock()
		}
		if l.flying == rt && !rt.abandoned {
			l.lateLocked()
		}
	}
	l.watching = false
}

// look waits for a step and one turn of the scheduler, and returns how many turns that counts as.
func look(step time.Duration) (turns int) {
	began := time.Now()
	time.Sleep(step)
	runtime.Gosched()                                // to the back of the queue in which the reply's reader would be
	if time.Since(began) > 2*step+time.Millisecond { // timers are only good to a millisecond
		return 1
	}
	return turnsPerLook
}

// lateLocked gives up waiting for the round trip in flight.
func (l *lane) lateLocked() {
	s := l.store
	if s.cluster != nil && l.health == answering {
		// These requests have used up their wait, and their next policy's node may be frozen too.
		s.hurryTo.Store(int64(s.now() + s.timeout/3))
	}
	if l.onTime != nil {
		l.cancel()
		l.onTime = nil
	}
	l.tripLocked(slow, errLate)
}
