package sim

import (
	"cmp"
	"math"
	"time"
)

const (
	// maxHeld is how many requests an instance or the dependency holds before it fails new ones,
	// as a server does when it runs out of connections.
	maxHeld = 10_000
	// maxJobs is where a backlog starts to lose jobs.
	maxJobs = 1 << 20
)

// condition is the service as the changes so far have left it.
type condition struct {
	Service
	speed            float64
	work, call       mix
	prompts, outputs mix           // of a Model
	unloaded         time.Duration // p99 with no queue
}

func newCondition(s Service) *condition {
	c := &condition{Service: s, speed: 1}
	c.apply(&Change{})
	return c
}

func (c *condition) apply(change *Change) {
	c.Workers, c.Cores = cmp.Or(change.Workers, c.Workers), cmp.Or(change.Cores, c.Cores)
	c.speed = cmp.Or(change.Speed, c.speed)
	if c.Model != nil {
		m := *c.Model
		m.Read = m.read() // which a smaller cache does not slow
		m.Cache, m.Batch = cmp.Or(change.Cache, m.Cache), cmp.Or(change.Batch, m.Batch)
		c.Model, c.prompts, c.outputs = &m, m.Prompt.mix(), m.Output.mix()
		c.unloaded = time.Duration(float64(m.FirstToken(float64(c.prompts.tokens(math.MaxUint32/100*99)))) / c.speed)
		return
	}
	if len(change.Work) > 0 {
		c.Work = change.Work
	}
	d := &c.Dependency
	d.Latency, d.Slots = cmp.Or(change.DependencyLatency, d.Latency), cmp.Or(change.DependencySlots, d.Slots)
	c.Backlog.Drain = cmp.Or(change.Drain, c.Backlog.Drain)
	c.work, c.call = newMix(c.Work), newMix([]Work{{Mean: d.Latency, Spread: d.Spread}})
	c.unloaded = percentile99(&c.work, c.speed, &c.call) + time.Duration(float64(c.reading())/c.speed)
}

// slots is how many requests an instance works on at full speed.
func (c *condition) slots() float64 {
	if c.Cores == 0 || c.Workers > 0 && float64(c.Workers) < c.Cores {
		return float64(c.Workers)
	}
	return c.Cores
}

// meanWork is in seconds.
func (c *condition) meanWork() float64 { return (c.work.mean + float64(c.reading())) * 1e-9 / c.speed }

func (c *condition) congests() bool { return c.Dependency.Slots > 0 && c.Dependency.Latency > 0 }

func (c *condition) dependencyRate() float64 {
	return float64(c.Dependency.Slots) / c.Dependency.Latency.Seconds()
}

func (c *condition) capacity() float64 {
	if c.Model != nil && c.Model.Shared {
		return c.Model.capacity() * c.speed
	} else if c.Model != nil {
		return float64(c.size()) * c.Model.capacity() * c.speed
	}
	rate := float64(c.size()) * c.slots() / c.meanWork()
	if c.Pause > 0 {
		rate *= 1 - float64(c.Pause)/float64(c.PauseEvery)
	}
	if c.congests() {
		rate = min(rate, c.dependencyRate())
	}
	if c.Backlog.Drain > 0 {
		rate = min(rate, c.Backlog.Drain)
	}
	return rate
}

// instance is one server. All its running requests advance at one pace, so each is filed under
// the progress at which it will finish, and a change of pace moves none of them.
type instance struct {
	index   int // in World.servers
	service *condition
	running agenda[*Request]
	waiting fifo[*Request]
	started int // in a RunQueue, the requests that are part way through their work
	batcher batcher

	updated     time.Duration
	progress    time.Duration
	pace        float64
	pausedUntil time.Duration
	busy        float64 // the fraction of its CPU in use
	busyNanos   float64
}

func (w *World) addInstances(service *condition) []instance {
	instances := make([]instance, service.size())
	for i := range instances {
		instances[i] = instance{index: len(w.servers), service: service}
		w.servers = append(w.servers, &instances[i])
	}
	return instances
}

func (in *instance) cpuSeconds(now time.Duration) float64 {
	return (in.busyNanos + float64(now-in.updated)*in.busy) * 1e-9
}

// hasRoom reports whether another request can run at once.
func (in *instance) hasRoom() bool {
	s := in.service
	if s.RunQueue != nil {
		return len(in.running) < int(s.Cores)
	}
	return s.Workers == 0 || len(in.running) < s.Workers
}

func (in *instance) advance(now time.Duration) {
	elapsed := float64(now - in.updated)
	in.progress += time.Duration(elapsed * in.pace)
	in.busyNanos += elapsed * in.busy
	in.updated = now
}

// serve hands an admitted request to its instance.
func (w *World) serve(r *Request) {
	switch in := r.server; {
	case in.service.Model != nil:
		w.generate(r)
	case in.service.RunQueue != nil:
		w.enqueue(r, working, r.nextSlice())
	case len(in.running)+in.waiting.size >= maxHeld+in.service.Workers:
		w.fail(r)
	default:
		r.turn = r.left
		w.wait(r)
	}
}

// wait puts a request in line for a worker or a core.
func (w *World) wait(r *Request) {
	in := r.server
	in.waiting.push(r)
	if in.hasRoom() {
		in.advance(w.now)
		w.reschedule(in)
	}
}

// reschedule gives free workers their requests, and works out when the next will finish.
// The instance must be up to date.
func (w *World) reschedule(in *instance) {
	s := in.service
	for in.waiting.size > 0 && in.hasRoom() {
		r := in.waiting.pop()
		in.running.push(in.progress+r.turn, r)
	}
	n := float64(len(in.running))
	in.pace = s.speed
	switch {
	case w.now < in.pausedUntil:
		in.pace, in.busy = 0, 1
	case s.Cores == 0:
		in.busy = min(1, n/float64(s.Workers))
	case n <= s.Cores:
		in.busy = n / s.Cores
	default:
		in.busy = 1
		in.pace *= s.Cores / n / min(10, 1+s.Collapse*(n/s.Cores-1))
	}
	next := never
	if n == 0 {
		in.progress = 0
	} else if in.pace > 0 {
		next = w.now + time.Duration(min(float64(max(0, in.running[0].at-in.progress))/in.pace, float64(maxDuration)))
	}
	w.finishes.set(in.index, next)
}

// finish ends the work of the instance's first request.
func (w *World) finish(in *instance) {
	in.advance(w.now)
	r := in.running.pop()
	if in.service.RunQueue != nil {
		w.endTurn(r)
		w.reschedule(in)
	} else {
		w.reschedule(in)
		w.call(r)
	}
}

func (w *World) pause(in *instance) {
	s := in.service
	in.advance(w.now)
	in.pausedUntil = w.now + s.Pause
	w.reschedule(in)
	w.at(in.pausedUntil, func() {
		in.advance(w.now)
		w.reschedule(in)
	})
	w.at(w.now+time.Duration((0.5+w.chance.Float64())*float64(s.PauseEvery)), func() { w.pause(in) })
}

func (w *World) change(c *Change) {
	w.drain()
	changed := w.changed(c)
	changed.service.apply(c)
	for _, e := range w.endpoints {
		if changed == w.main && w.borrowsServers(e) {
			e.service.apply(&Change{Workers: c.Workers, Cores: c.Cores, Speed: c.Speed})
		}
	}
	for i := range changed.instances {
		if changed.service.Model == nil { // which takes the change up at its next step
			changed.instances[i].advance(w.now)
			w.reschedule(&changed.instances[i])
		}
	}
	w.startCalls(changed)
	w.backlog.due = min(w.backlog.due, w.now+w.jobTime())
	if c.Mode != "" && w.flyball != nil {
		w.flyball.of(changed).setMode(c.Mode)
	}
}

type dependency struct {
	calls   int
	waiting fifo[*Request]
}

// call sends a request that has done its work to the dependency, if there is one.
func (w *World) call(r *Request) {
	switch e := r.endpoint; {
	case e.service.Dependency.Latency == 0:
		w.download(r)
	case e.dependency.waiting.size >= maxHeld:
		w.fail(r)
	default:
		e.dependency.waiting.push(r)
		w.startCalls(e)
	}
}

func (w *World) startCalls(e *endpoint) {
	d, slots := &e.dependency, e.service.Dependency.Slots
	for d.waiting.size > 0 && (slots == 0 || d.calls < slots) {
		r := d.waiting.pop()
		r.excused = e.impossible()
		d.calls++
		w.calls.push(w.now+e.service.call.draw(uint32(r.luck>>32)), r)
	}
}

func (w *World) endCall() {
	r := w.calls.pop()
	r.endpoint.dependency.calls--
	w.startCalls(r.endpoint)
	if r.server.service.RunQueue != nil {
		w.enqueue(r, returning, 0)
	} else {
		w.download(r)
	}
}

// backlog holds the arrival time of each job's request. It is drained only when someone looks.
type backlog struct {
	jobs fifo[time.Duration]
	due  time.Duration // when the first job will finish
}

func (w *World) jobTime() time.Duration {
	if w.main.service.Backlog.Drain == 0 {
		return 0
	}
	return time.Duration(1e9 / w.main.service.Backlog.Drain)
}

func (w *World) addJob(arrived time.Duration) {
	b := &w.backlog
	switch size := w.drain(); size {
	case maxJobs:
		return
	case 0:
		b.due = w.now + w.jobTime()
	}
	b.jobs.push(arrived)
}

// drain finishes the jobs that are due, and returns how many are left.
func (w *World) drain() int {
	b, deadline := &w.backlog, cmp.Or(w.main.service.Backlog.Deadline, never)
	for ; b.jobs.size > 0 && b.due <= w.now; b.due += w.jobTime() {
		if b.due-b.jobs.pop() <= deadline {
			w.main.counts.Good++
		}
	}
	return b.jobs.size
}
