package sim

import (
	"math/bits"
	"slices"
	"time"

	"github.com/flyball/flyball/limiter"
)

// Request is one attempt by a client, as a Limiter sees it.
type Request struct {
	Instance int
	// Start is when it was admitted, and InFlight how many its instance then had, itself included.
	Start    time.Duration
	InFlight int
	// Dropped is set, for Done, if the service failed it or the client had given up.
	Dropped bool

	arrival Arrival
	luck    uint64 // decides the service time and that of the dependency
	attempt int
	// serial tells a timer whether the Request has been used again since it was set.
	serial uint64
	// held is set by a Limiter that will call admit or refuse later.
	held    bool
	excused bool
	ticket  limiter.Ticket
}

func (w *World) newRequest() *Request {
	n := len(w.spare)
	if n == 0 {
		return &Request{}
	}
	r := w.spare[n-1]
	w.spare = w.spare[:n-1]
	return r
}

func (w *World) recycle(r *Request) {
	r.serial++
	r.attempt, r.Dropped, r.excused = 0, false, false
	w.spare = append(w.spare, r)
}

// offer sends a request to the instance that a random number picks.
func (w *World) offer(r *Request, route uint64) {
	if n := len(w.shares); n > 0 {
		r.Instance, _ = slices.BinarySearch(w.shares, float64(route>>11+1)/(1<<53)*w.shares[n-1])
	} else {
		index, _ := bits.Mul64(route, uint64(w.serving))
		r.Instance = int(index)
	}
	w.result.Offered++
	r.held = false
	if w.limiter.Admit(r, w.now) {
		w.admit(r)
	} else if !r.held {
		w.refuse(r)
	}
}

func (w *World) admit(r *Request) {
	in := &w.instances[r.Instance]
	in.inFlight++
	w.inFlight++
	w.result.Admitted++
	r.Start, r.InFlight = w.now, in.inFlight
	if c := &w.scenario.Clients; c.Timeout > 0 && r.attempt < c.Retries {
		serial := r.serial
		w.at(max(w.now, r.arrival.At+c.Timeout), func() {
			if r.serial == serial {
				w.retry(r)
			}
		})
	}
	w.serve(r)
}

func (w *World) refuse(r *Request) {
	w.result.Refused++
	w.retry(r)
	w.recycle(r)
}

// retry has the client send the same request again, if it has tries left.
func (w *World) retry(r *Request) {
	c := &w.scenario.Clients
	if r.attempt >= c.Retries {
		return
	}
	again := w.newRequest()
	again.arrival, again.luck, again.attempt = r.arrival, r.luck, r.attempt+1
	again.arrival.At = w.now + time.Duration((0.5+w.retries.Float64())*float64(c.Backoff<<r.attempt))
	r.attempt = c.Retries // one retry for each attempt, even if it times out and then fails
	w.at(again.arrival.At, func() { w.offer(again, w.retries.Uint64()) })
}

func (w *World) answer(r *Request) {
	latency := w.now - r.arrival.At
	if timeout := w.scenario.Clients.Timeout; timeout > 0 && latency > timeout {
		r.Dropped = true
		w.result.TimedOut++
	}
	if w.service.Backlog.Drain > 0 {
		w.addJob(r.arrival.At)
	} else if latency <= w.deadline && !r.Dropped {
		w.result.Good++
	}
	w.score.observe(latency)
	if !r.excused {
		w.score.judge(latency > w.objectives.P99)
	}
	w.instances[r.Instance].latency.observe(w.now - r.Start)
	w.prometheus.latencySum += float64(w.now - r.Start)
	w.prometheus.latencyCount++
	w.end(r)
}

func (w *World) fail(r *Request) {
	r.Dropped = true
	w.result.Failed++
	w.score.judge(true)
	w.retry(r)
	w.end(r)
}

func (w *World) end(r *Request) {
	w.instances[r.Instance].inFlight--
	w.inFlight--
	if !w.scenario.Gateway {
		w.limiter.Done(r, w.now)
	}
	w.recycle(r)
}
