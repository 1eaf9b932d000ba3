package redisstore

import (
	"context"
	"sync"
	"time"
)

// watchdog gives a lane's round trips, one at a time, a context with a deadline. Unlike
// context.WithTimeout it does not start a timer for each: that wakes a thread, which takes a
// good part of a round trip to a nearby server.
type watchdog struct {
	mu       sync.Mutex
	deadline time.Time // zero between round trips
	ringsAt  time.Time // zero while no alarm is set
	ctx      context.Context
	cancel   context.CancelFunc
}

type deadlineContext struct {
	context.Context
	deadline time.Time
}

func (c deadlineContext) Deadline() (time.Time, bool) { return c.deadline, true }

// start must be followed by stop.
func (w *watchdog) start(timeout time.Duration) context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx == nil {
		w.ctx, w.cancel = context.WithCancel(context.Background())
	}
	if w.deadline = time.Now().Add(timeout); w.ringsAt.IsZero() || w.deadline.Before(w.ringsAt) {
		w.setAlarm()
	}
	return deadlineContext{w.ctx, w.deadline}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadline = time.Time{}
}

// setAlarm needs mu.
func (w *watchdog) setAlarm() {
	at := w.deadline
	w.ringsAt = at
	time.AfterFunc(time.Until(at), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !at.Equal(w.ringsAt) {
			return // an earlier alarm replaced this one
		}
		switch w.ringsAt = (time.Time{}); {
		case w.deadline.IsZero():
		case time.Now().Before(w.deadline):
			w.setAlarm()
		default:
			w.cancel()
			w.ctx = nil
		}
	})
}
