package sim

import (
	"cmp"
	"time"
)

// RunQueue makes each instance a server like Go's, where everything takes its turn on the cores,
// first come, first served. A request waits there before the limiter sees it, so a handler that
// only computes is never seen with more than one request in flight for each core.
type RunQueue struct {
	// Read is the CPU time that every request costs before the limiter decides.
	Read time.Duration `json:"read"`
	// Refuse is the further CPU time that it costs to refuse one.
	Refuse time.Duration `json:"refuse"`
	// Slice is how long a request works before it goes to the back. The default is 10ms, as in Go.
	Slice time.Duration `json:"slice" strict:"positive"`
}

// defaultSlice is the time after which Go preempts a goroutine.
const defaultSlice = 10 * time.Millisecond

func (q *RunQueue) slice() time.Duration { return cmp.Or(q.Slice, defaultSlice) }

// stage is what a request wants a core for.
type stage uint8

const (
	reading   stage = iota // to be read and put to the limiter
	refusing               // to be told no
	yielding               // to start work, having let the others reach the limiter
	working                // for a slice of its work
	returning              // to take the dependency's reply
)

// enqueue puts a request at the back of its instance's run queue.
func (w *World) enqueue(r *Request, s stage, turn time.Duration) {
	r.stage, r.turn = s, turn
	w.wait(r)
}

// proceed keeps a request on the core that it has just had a turn on.
func (r *Request) proceed(s stage, turn time.Duration) {
	r.stage, r.turn = s, turn
	r.server.running.push(r.server.progress+turn, r)
}

// nextSlice takes a turn's worth from the work that is left.
func (r *Request) nextSlice() time.Duration {
	if r.left == r.arrival.Work {
		r.server.started++
	}
	turn := min(r.left, r.server.service.RunQueue.slice())
	r.left -= turn
	return turn
}

// receive puts a new request in the run queue, where no limiter can see it yet.
func (w *World) receive(r *Request) {
	if in := r.server; len(in.running)+in.waiting.size >= maxHeld {
		r.endpoint.counts.Failed++
		r.endpoint.score.judge(true)
		w.retry(r)
		w.recycle(r)
		return
	}
	w.watchTimeout(r)
	w.enqueue(r, reading, r.server.service.RunQueue.Read)
}

// endTurn moves a request on, once it has had its turn on a core. The core is free unless it proceeds.
func (w *World) endTurn(r *Request) {
	switch r.stage {
	case reading:
		w.decideOnCore(r)
	case refusing:
		w.refuse(r)
	case yielding:
		w.flyball.yielded(r, w.now-r.Start)
		if !w.upload(r) {
			r.proceed(working, r.nextSlice())
		}
	case working:
		if r.left > 0 {
			w.enqueue(r, working, r.nextSlice())
		} else {
			r.server.started--
			w.call(r)
		}
	case returning:
		w.download(r)
	}
}

func (w *World) decideOnCore(r *Request) {
	if !w.limiter.Admit(r, w.now) {
		if !r.held {
			r.proceed(refusing, r.server.service.RunQueue.Refuse)
		}
		return
	}
	w.begin(r)
	if !w.yield(r) && !w.upload(r) {
		r.proceed(working, r.nextSlice())
	}
}

// yield sends a request that was just admitted to the back, if its limiter does that.
func (w *World) yield(r *Request) bool {
	if r.server.service.RunQueue == nil || w.flyball == nil || !w.flyball.yields(r) {
		return false
	}
	w.enqueue(r, yielding, 0)
	return true
}
