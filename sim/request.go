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

	endpoint *endpoint
	server   *instance
	arrival  Arrival
	luck     uint64 // decides the service time and that of the dependency
	attempt  int
	// serial tells a timer whether the Request has been used again since it was set.
	serial uint64
	// held is set by a Limiter that will call admit or refuse later.
	held    bool
	excused bool // from the p99 target, which the dependency put out of reach, but not from the deadline
	slow    bool
	ticket  limiter.Ticket
	permit  *permit // holds the ticket, behind a gateway that reports ends
	// correction is what the limiter adds to the time since Start, in the latency that it exports.
	correction time.Duration

	stream stream // in a Model
	stage  stage  // in a RunQueue
	// turn is the work that it does when it next gets a worker or a core, and left what remains after that.
	turn, left time.Duration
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
	r.attempt, r.Dropped, r.excused, r.correction = 0, false, false, 0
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
	e := r.endpoint
	e.counts.Offered++
	r.server, r.slow, r.held = &e.instances[r.Instance], e.part.Clients.Slow.includes(r.luck), false
	if m := e.service.Model; m != nil && m.Shared {
		r.server = &e.instances[0]
	}
	switch {
	case e.service.RunQueue != nil:
		w.receive(r)
	case w.limiter.Admit(r, w.now):
		w.admit(r)
	case !r.held:
		w.refuse(r)
	}
}

func (w *World) admit(r *Request) {
	w.begin(r)
	if !w.yield(r) && !w.upload(r) {
		w.serve(r)
	}
}

// begin puts an admitted request in flight.
func (w *World) begin(r *Request) {
	e := r.endpoint
	e.counts.Admitted++
	w.countInFlight(r, 1)
	r.Start, r.InFlight = w.now, w.inFlight[r.Instance]
	if e.service.Model != nil {
		r.drawTokens()
	} else if r.arrival.Work <= 0 {
		r.arrival.Work = e.service.work.draw(uint32(r.luck))
	}
	r.left = r.arrival.Work
	if w.flyball != nil {
		w.flyball.begin(r)
	}
	w.watchTimeout(r)
}

func (w *World) countInFlight(r *Request, change int) {
	w.inFlight[r.Instance] += change
	r.endpoint.inFlight += change
	r.endpoint.exporter.instances[r.Instance].inFlight += change
}

// watchTimeout has the client try again if the request outlasts its patience.
func (w *World) watchTimeout(r *Request) {
	c := &r.endpoint.part.Clients
	if c.Timeout == 0 || r.attempt >= c.Retries {
		return
	}
	serial := r.serial
	w.at(max(w.now, r.arrival.At+c.Timeout+r.clientTime()), func() {
		if r.serial == serial {
			w.retry(r)
		}
	})
}

func (w *World) refuse(r *Request) {
	r.endpoint.counts.Refused++
	w.retry(r)
	w.recycle(r)
}

// retry has the client send the same request again, if it has tries left.
func (w *World) retry(r *Request) {
	c := &r.endpoint.part.Clients
	if r.attempt >= c.Retries {
		return
	}
	again := w.newRequest()
	again.endpoint, again.arrival, again.luck, again.attempt = r.endpoint, r.arrival, r.luck, r.attempt+1
	again.arrival.At = w.now + time.Duration((0.5+w.retries.Float64())*float64(c.Backoff<<r.attempt))
	r.attempt = c.Retries // one retry for each attempt, even if it times out and then fails
	w.at(again.arrival.At, func() { w.offer(again, w.retries.Uint64()) })
}

func (w *World) answer(r *Request) {
	w.firstContent(r)
	w.end(r)
}

// firstContent scores a request, at its answer or at the first token of a stream.
func (w *World) firstContent(r *Request) {
	if w.flyball != nil {
		w.flyball.firstContent(r)
	}
	e := r.endpoint
	latency := w.now - r.arrival.At - r.clientTime()
	if timeout := e.part.Clients.Timeout; timeout > 0 && latency > timeout {
		r.Dropped = true
		e.counts.TimedOut++
	}
	if e.service.Backlog.Drain > 0 {
		w.addJob(r.arrival.At + r.clientTime())
	} else if latency <= e.deadline && !r.Dropped {
		e.counts.Good++
	}
	e.score.observe(latency)
	if len(w.endpoints) > 1 {
		w.total.observe(latency)
	}
	e.score.judge(latency > e.objectives.P99 && (!r.excused || latency > e.deadline))
	exported := w.now - r.Start + r.correction
	e.exporter.instances[r.Instance].latency.observe(exported)
	w.prometheus.latencySum += float64(exported)
	w.prometheus.latencyCount++
}

func (w *World) fail(r *Request) {
	r.Dropped = true
	r.endpoint.counts.Failed++
	r.endpoint.score.judge(true)
	w.retry(r)
	w.end(r)
}

func (w *World) end(r *Request) {
	w.countInFlight(r, -1)
	if !w.scenario.Gateway || w.flyball != nil {
		w.limiter.Done(r, w.now)
	}
	w.recycle(r)
}
