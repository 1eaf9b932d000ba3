package guard

import (
	"math/rand/v2"
	"testing"
	"time"
)

// eventLoop is a Guard in front of a service that, as Node does, answers the connections that it has
// and then accepts one more. So in a surge, requests on new connections wait while later ones are answered.
type eventLoop struct {
	Guard
	idle            int      // connections
	backlog         []flight // on connections that are not yet accepted
	ready, thisTurn []flight
}

func (l *eventLoop) offer(now time.Duration) {
	if !l.Admits(0, now) {
		return
	}
	f := flight{place: l.Enter(false, now), start: now}
	if l.idle == 0 {
		l.backlog = append(l.backlog, f)
		return
	}
	l.idle--
	l.ready = append(l.ready, f)
}

// take returns the next request to work on.
func (l *eventLoop) take() (f flight, ok bool) {
	if len(l.thisTurn) == 0 {
		l.thisTurn, l.ready = l.ready, nil
		if len(l.backlog) > 0 {
			l.thisTurn, l.backlog = append(l.thisTurn, l.backlog[0]), l.backlog[1:]
		}
	}
	if len(l.thisTurn) == 0 {
		return f, false
	}
	f, l.thisTurn = l.thisTurn[0], l.thisTurn[1:]
	return f, true
}

// surgeOnEventLoop offers half of an event loop's capacity and then three times it, and counts the answers.
func surgeOnEventLoop(seed uint64, calm time.Duration) (inTime, late int) {
	const work, surge = 4 * ms, 3 * time.Second
	var l eventLoop
	l.Configure(Config{Target: target}, 0)
	random := rand.New(rand.NewPCG(seed, 0))
	var serving flight
	var busy bool
	var arrival time.Duration
	for arrival < calm+surge {
		now := arrival
		if busy && serving.end <= arrival {
			now, busy = serving.end, false
			l.idle++
			l.Leave(now)
			l.Sample(serving.place, now-serving.start, now)
			if now-serving.start > target {
				late++
			} else if now >= calm {
				inTime++
			}
		} else {
			l.offer(now)
			rate := 0.5
			if now >= calm {
				rate = 3
			}
			arrival += time.Duration(random.ExpFloat64() / rate * float64(work))
		}
		if !busy {
			serving, busy = l.take()
			serving.end = now + time.Duration((0.9+0.2*random.Float64())*float64(work))
		}
	}
	return inTime, late
}

func TestRequestsThatArePassedOverDoNotRaiseTheCap(t *testing.T) {
	const capacity = 750 // over the surge
	for _, calm := range []time.Duration{time.Second, 10 * time.Second} {
		for seed := range uint64(100) {
			if inTime, late := surgeOnEventLoop(seed, calm); inTime < capacity*95/100 {
				t.Errorf("after %v of calm, seed %d: %d of %d in time, and %d late", calm, seed, inTime, capacity, late)
			}
		}
	}
}
