package main

import (
	"slices"
	"sync"
	"time"

	"github.com/flyball/flyball/sim"
)

// maxOutstanding bounds the requests awaiting an answer, and so the connections. One more fails
// unsent. By then the quickest service has four seconds of work waiting.
const maxOutstanding = 4000

// request is one of a schedule. Its times are since the start of the load.
type request struct {
	endpoint
	due, sent, ended time.Duration
	outcome          outcome
}

// latency counts from when the request was due, so a late start hides no waiting.
func (r *request) latency() time.Duration { return r.ended - r.due }

// schedule returns Poisson arrivals that follow the phases, and ask for the endpoints in turn.
func schedule(phases []sim.Phase, endpoints []endpoint, seed uint64) (planned requests) {
	arrivals := sim.Poisson(phases, seed)
	for {
		arrival, err := arrivals.Next()
		if err != nil { // the phases have ended
			return planned
		}
		planned = append(planned, request{endpoint: endpoints[len(planned)%len(endpoints)], due: arrival.At})
	}
}

// load sends each request when it is due, whatever became of those before.
type load struct {
	client client
	start  time.Time
	next   int // the first request that has not been sent

	mu          sync.Mutex
	requests    requests
	outstanding int
}

// startLoad starts the clock of a schedule, which must be in order of time.
func startLoad(c client, planned requests) *load {
	return &load{client: c, requests: planned, start: time.Now()}
}

// sendUntil follows the schedule up to a time.
func (l *load) sendUntil(end time.Duration) {
	for ; l.next < len(l.requests) && l.requests[l.next].due < end; l.next++ {
		r := &l.requests[l.next]
		time.Sleep(r.due - time.Since(l.start))
		l.mu.Lock()
		r.sent = time.Since(l.start)
		if l.outstanding < maxOutstanding {
			l.outstanding++
			go l.send(r)
		} else {
			r.outcome = failed
		}
		l.mu.Unlock()
	}
	time.Sleep(end - time.Since(l.start))
}

func (l *load) send(r *request) {
	sent := time.Since(l.start)
	outcome := l.client(r.path)
	l.mu.Lock()
	defer l.mu.Unlock()
	r.sent, r.ended, r.outcome = sent, time.Since(l.start), outcome
	l.outstanding--
}

// finish follows the schedule to its end, and waits for the last answers until they are late.
func (l *load) finish(end, target time.Duration) requests {
	l.sendUntil(end)
	for deadline := time.Now().Add(target); time.Now().Before(deadline); time.Sleep(target / 20) {
		l.mu.Lock()
		done := l.outstanding == 0
		l.mu.Unlock()
		if done {
			break
		}
	}
	return l.soFar()
}

// soFar returns the requests that have been due. One that failed or has no answer yet is taken to
// have waited until now.
func (l *load) soFar() requests {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen, now := slices.Clone(l.requests[:l.next]), time.Since(l.start)
	for i := range seen {
		if seen[i].outcome == unanswered || seen[i].outcome == failed {
			seen[i].ended = now
		}
	}
	return seen
}
