package ends

import "time"

const (
	// lifeTargets is how many targets a permit lasts. An answer that late is of no use to anyone.
	lifeTargets = 3
	// untimedLife is for a request that has no target to go by: under a fixed cap alone, or a stream.
	untimedLife = 30 * time.Second
	// The target over doubtShare allows for the time that a permit is out and the service is not at work on it.
	doubtShare = 8
	// doubtsPerEnd is the share of ends that can be lost at little cost. While none are lost,
	// about mostDoubts can be saved, which are how many more requests a service gets when it stalls.
	doubtsPerEnd, mostDoubts = 0.05, 6
	// Each end earns idleDoubts more, times the share of idle permits. That is over 1, since those that
	// expire earn nothing themselves. idleGain is the weight of one permit in the share.
	idleDoubts, idleGain = 3, 0.02
	// slowClient is more than a gateway adds to the service's time.
	slowClient = 50 * time.Millisecond
	// LongestLife bounds what ends can teach, and so how long a lost one can hold a place.
	LongestLife = time.Hour

	// EchoLife is how long an echo has to come back. A gateway sends it as soon as it has refused.
	EchoLife = time.Second
	// echoEvery is how long ends may be absent before an echo is sent, and the time between echoes.
	echoEvery = EchoLife / 4

	// Silence takes at least leastLost permits in a row, which chance does not lose, and lasts leastSilence
	// from the first, which outlasts a pause of the service under a short target.
	leastLost, leastSilence = 3, 2 * time.Second

	// slowFade at each end undoes a doubling in a hundred ends, so that a span settles at the 99th percentile.
	slowFade = 0.993
)

// Watch follows the ends of one policy's permits. The zero value is ready, and expects ends.
// It is not safe for concurrent use.
type Watch struct {
	worked, held span
	doubts       float64 // earned, and not yet taken
	idle         float64 // the share of recent permits that expired, or waited on a slow client

	lost      int           // permits that have expired since an end was heard
	firstLost time.Duration // when the first of them did
	silent    bool
	nextEcho  time.Duration
}

// Usual is how long a permit may be out before it is doubted.
func (w *Watch) Usual(target time.Duration) time.Duration { return w.worked.slow + target/doubtShare }

// TakeDoubt reports whether a permit that has been out for longer than Usual is to be paused. If not, ask again later.
// It is not for streams, which have no usual length.
func (w *Watch) TakeDoubt() bool {
	if w.doubts < 1 {
		return false
	}
	w.doubts--
	return true
}

// Life is how long a permit keeps its place under a guard with this target.
func (w *Watch) Life(target time.Duration) time.Duration { return w.worked.life(target) }

// Hold is how long a permit keeps a place that lasts until the client has the whole answer: one under a
// fixed cap, or a stream's. target is that of whole requests, or zero if there is none.
func (w *Watch) Hold(target time.Duration) time.Duration { return w.held.life(target) }

// Ended takes an end, in time or late. The service worked on the request for one duration, zero if that
// is unknown, and the permit was out for the other.
func (w *Watch) Ended(worked, held, now time.Duration) {
	w.worked.add(worked)
	w.held.add(held)
	w.noteIdle(worked > 0 && held-worked > slowClient)
	earned := doubtsPerEnd + idleDoubts*w.idle
	w.doubts = min(w.doubts+earned, mostDoubts*(1+earned))
	w.Heard(now)
}

func (w *Watch) noteIdle(idle bool) {
	w.idle *= 1 - idleGain
	if idle {
		w.idle += idleGain
	}
}

// Heard takes any other proof that ends can arrive, such as an echo.
func (w *Watch) Heard(now time.Duration) {
	w.lost, w.silent, w.nextEcho = 0, false, now+echoEvery
}

// Expired takes a permit or an echo that was issued at one time, and has now run out.
func (w *Watch) Expired(issued, now time.Duration) {
	if w.lost == 0 {
		w.firstLost = now
	}
	w.lost++
	w.noteIdle(true)
	if w.lost >= leastLost && issued >= w.firstLost && now-w.firstLost >= leastSilence {
		w.silent = true
	}
}

// Silent reports whether ends have stopped, so that requests are to be decided by the rate alone.
func (w *Watch) Silent() bool { return w.silent }

// TakeEcho reports whether the refusal being sent now is to carry an echo.
func (w *Watch) TakeEcho(now time.Duration) bool {
	if now < w.nextEcho {
		return false
	}
	w.nextEcho = now + echoEvery
	return true
}

// span follows the 99th percentile of some durations. After the first, one of them can at most double it.
type span struct{ slow time.Duration }

func (s *span) add(d time.Duration) {
	switch {
	case d <= 0:
	case s.slow == 0:
		s.slow = min(d, LongestLife)
	default:
		s.slow = max(time.Duration(slowFade*float64(s.slow)), min(d, 2*s.slow, LongestLife))
	}
}

func (s *span) life(target time.Duration) time.Duration {
	least := untimedLife
	if target > 0 {
		least = lifeTargets * min(target, LongestLife)
	}
	return min(max(least, 2*s.slow), LongestLife)
}
