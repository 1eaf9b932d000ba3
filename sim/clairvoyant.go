package sim

import (
	"context"
	"math"
	"time"
)

// Clairvoyant is the reference for lost goodput: a limiter that knows, at each instant, the true
// capacity, the length of every queue and whether an instance is paused, but not what a single
// request will cost. It is run at ever deeper queues, for as long as it keeps the objectives (to
// within 2% of the run, beyond the best that it did), and the run with the most goodput is returned.
func Clairvoyant(ctx context.Context, s *Scenario, opts Options) (best *Result, err error) {
	fewest := math.MaxInt
	for _, depth := range []float64{0, 0.1, 0.2, 0.3, 0.42, 0.55, 0.7, 0.85} {
		r, err := Run(ctx, s, &oracle{depth: depth}, opts)
		if err != nil {
			return nil, err
		}
		if fewest = min(fewest, r.ViolationSeconds); float64(r.ViolationSeconds-fewest) > 0.02*r.Seconds {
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

type oracle struct {
	Unlimited
	w *World
	// depth is the part of the room under each objective that queues may take.
	depth float64
	// cpuDue is when the work admitted so far would be done at exactly the CPU target.
	cpuDue time.Duration
}

func (o *oracle) Start(w *World) (Limiter, error) {
	o.w = w
	return o, nil
}

func (o *oracle) Admit(r *Request, now time.Duration) bool {
	return o.inTime(&o.w.instances[r.Instance], now) && o.backlogHasRoom() && o.takeCPU(now)
}

func (o *oracle) inTime(in *instance, now time.Duration) bool {
	w, s := o.w, o.w.service
	limit := w.deadline
	if w.objectives.P99 > 0 && !w.impossible() {
		limit = min(limit, w.objectives.P99)
	}
	slack := max(0, limit-s.unloaded) - max(0, in.pausedUntil-now)
	if slack < 0 {
		return false
	}
	wait := o.depth * slack.Seconds()
	if s.congests() && float64(w.inFlight) >= float64(s.Dependency.Slots)+s.dependencyRate()*(s.meanWork()+wait) {
		return false
	}
	// In a pool, each request ahead adds a mean service time. Shared cores stretch the slowest too.
	unit := s.meanWork()
	if s.slots() == s.Cores {
		unit = max(unit, s.unloaded.Seconds()-s.Dependency.Latency.Seconds())
	}
	return float64(len(in.running)+in.waiting.size) < s.slots()*(1+wait/unit)
}

func (o *oracle) backlogHasRoom() bool {
	w, s := o.w, o.w.service
	if s.Backlog.Drain == 0 {
		return true
	}
	room := float64(maxJobs)
	if s.Backlog.Deadline > 0 {
		room = s.Backlog.Drain * max(0, s.Backlog.Deadline-s.unloaded).Seconds()
	}
	if w.objectives.Backlog > 0 {
		room = min(room, w.objectives.Backlog)
	}
	return float64(w.drain()) <= o.depth*room
}

func (o *oracle) takeCPU(now time.Duration) bool {
	w, s := o.w, o.w.service
	if w.objectives.CPU == 0 {
		return true
	}
	cores := s.Cores
	if cores == 0 {
		cores = float64(s.Workers)
	}
	each := time.Duration(s.meanWork() / (w.objectives.CPU * cores * float64(s.size())) * 1e9)
	if o.cpuDue-now > max(4*each, 300*time.Millisecond) {
		return false
	}
	o.cpuDue = max(o.cpuDue, now) + each
	return true
}
