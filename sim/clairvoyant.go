package sim

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"
)

// ErrNoReference is Clairvoyant's answer where endpoints share workers or cores. Which of them
// should be served is then a matter of fairness, and no count of goodput is the best.
var ErrNoReference = errors.New("there is no clairvoyant reference for endpoints that share workers or cores")

// Clairvoyant is the reference for lost goodput: a limiter that knows, at each instant, the true
// capacity, the length of every queue and whether an instance is paused, but not what a single
// request will cost. It is run at ever deeper queues, for as long as it keeps the objectives (to
// within 2% of the run, beyond the best that it did), and the run with the most goodput is returned.
func Clairvoyant(ctx context.Context, s *Scenario, opts Options) (best *Result, err error) {
	if slices.ContainsFunc(s.Endpoints, func(e Endpoint) bool { return e.SharesServers() }) {
		return nil, ErrNoReference
	}
	fewest := math.MaxInt
	for _, depth := range []float64{0, 0.1, 0.2, 0.3, 0.42, 0.55, 0.7, 0.85} {
		r, err := Run(ctx, s, &oracle{depth: depth}, opts)
		if err != nil {
			return nil, err
		}
		fewest = min(fewest, r.ViolationSeconds)
		missed := float64(r.ViolationSeconds-fewest) > 0.02*r.Seconds
		if s.Service.Model != nil { // which gives too few answers to judge by the second
			missed = best != nil && r.P99 > max(s.Objectives().P99.Seconds(), best.P99)
		}
		if missed {
			break
		}
		if best == nil || r.Good > best.Good {
			best = r
		}
		if r.Refused == 0 {
			break
		}
	}
	return best, nil
}

// oracle is the clairvoyant limiter at one depth of queue.
type oracle struct {
	Unlimited
	w *World
	// depth is the part of the room under each objective that queues may take.
	depth float64
	// cpuDue is when the work that each endpoint has admitted would be done at exactly its CPU target.
	cpuDue map[*endpoint]time.Duration
}

func (o *oracle) Start(w *World) (Limiter, error) {
	o.w, o.cpuDue = w, map[*endpoint]time.Duration{}
	return o, nil
}

func (o *oracle) Admit(r *Request, now time.Duration) bool {
	return o.inTime(r, now) && o.backlogHasRoom(r.endpoint) && o.takeCPU(r.endpoint, now)
}

func (o *oracle) inTime(r *Request, now time.Duration) bool {
	e, s, in := r.endpoint, r.endpoint.service, r.server
	limit := e.deadline
	if e.objectives.P99 > 0 && !e.impossible() {
		limit = min(limit, e.objectives.P99)
	}
	slack := max(0, limit-s.unloaded) - max(0, in.pausedUntil-now)
	if slack < 0 {
		return false
	}
	wait := o.depth * slack.Seconds()
	if s.Model != nil {
		return hasTimeToStream(r, wait)
	}
	if s.congests() && float64(e.inFlight-e.withClients) >= float64(s.Dependency.Slots)+s.dependencyRate()*(s.meanWork()+wait) {
		return false
	}
	if s.RunQueue != nil {
		return inTimeOnCores(r, now, wait)
	}
	// In a pool, each request ahead adds a mean service time. Shared cores stretch the slowest too.
	unit := s.meanWork()
	if s.slots() == s.Cores {
		unit = max(unit, s.unloaded.Seconds()-s.Dependency.Latency.Seconds())
	}
	return float64(len(in.running)+in.waiting.size) < s.slots()*(1+wait/unit)
}

// hasTimeToStream decides for a model server. The request waits for the prompts ahead of it to be
// read, and for as many streams to end as it takes to make room for them and for one of its own.
func hasTimeToStream(r *Request, wait float64) bool {
	b, s := &r.server.batcher, r.endpoint.service
	m := s.Model
	wanted := float64(b.cached) + m.Prompt.Mean
	for _, ahead := range b.waiting {
		wanted += float64(ahead.context())
	}
	ends := max(float64(len(b.batch)+len(b.waiting)+1-m.Batch), (wanted-float64(m.Cache))/(m.Prompt.Mean+m.Output.Mean))
	return max(float64(b.backlog)/m.Prefill, ends/m.capacity())/s.speed <= wait
}

// inTimeOnCores decides on a request that has already waited once in the run queue. It may wait
// for so many seconds in all, and it will wait again for each slice and after the dependency.
func inTimeOnCores(r *Request, now time.Duration, wait float64) bool {
	s, waited := r.endpoint.service, (now - r.arrival.At).Seconds()
	if s.Dependency.Latency > 0 {
		waited *= 2
	}
	// Work that outlasts a slice takes turns with all the rest that was admitted, as on shared cores.
	longest := s.unloaded - s.Dependency.Latency
	if longest-s.reading() > s.RunQueue.slice() {
		waited += float64(r.server.started) / s.Cores * longest.Seconds()
	}
	return waited <= wait+s.meanWork()
}

func (o *oracle) backlogHasRoom(e *endpoint) bool {
	s := e.service
	if s.Backlog.Drain == 0 {
		return true
	}
	room := float64(maxJobs)
	if s.Backlog.Deadline > 0 {
		room = s.Backlog.Drain * max(0, s.Backlog.Deadline-s.unloaded).Seconds()
	}
	if e.objectives.Backlog > 0 {
		room = min(room, e.objectives.Backlog)
	}
	return float64(o.w.drain()) <= o.depth*room
}

func (o *oracle) takeCPU(e *endpoint, now time.Duration) bool {
	s := e.service
	if e.objectives.CPU == 0 {
		return true
	}
	cores := s.Cores
	if cores == 0 {
		cores = float64(s.Workers)
	}
	each := time.Duration(s.meanWork() / (e.objectives.CPU * cores * float64(s.size())) * 1e9)
	if o.cpuDue[e]-now > max(4*each, 300*time.Millisecond) {
		return false
	}
	o.cpuDue[e] = max(o.cpuDue[e], now) + each
	return true
}
