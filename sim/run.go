package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

// Options are the choices of one run.
type Options struct {
	Seed uint64
	// Points is the most points in the timeline, at least 2. Zero leaves it out.
	Points int
	// Progress, when set, is told the virtual time every few milliseconds of real time.
	Progress func(now time.Duration)
}

// Each use of chance has a stream of its own, so that what a law does cannot change what it is sent.
const (
	streamArrivals = iota + 1
	streamDemands
	streamService
	streamRetries
	streamLaw
)

// World is a run in progress. Its exported methods are what a Law may see and do.
type World struct {
	scenario   *Scenario
	seed       uint64
	objectives Objectives
	deadline   time.Duration
	limiter    Limiter

	now      time.Duration
	timers   agenda[func()]
	finishes tournament
	err      error // ends the run

	demands         rand.PCG
	chance, retries *rand.Rand
	shares          []float64 // cumulative, with skew
	spare           []*Request

	service    *condition
	instances  []instance
	serving    int // the first so many instances get requests: all, unless autoscaled
	inFlight   int
	dependency dependency
	backlog    backlog

	prometheus prometheus
	score      score
	result     Result
}

// Run simulates one law in one scenario. It ends with the load, or with the whole second that
// holds a Source's last arrival; requests still in flight are not counted as good.
func Run(ctx context.Context, s *Scenario, law Law, opts Options) (*Result, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	source := Poisson(s.Load, opts.Seed)
	if s.Arrivals != nil {
		var err error
		if source, err = s.Arrivals(opts.Seed); err != nil {
			return nil, err
		}
		if closer, ok := source.(io.Closer); ok {
			defer closer.Close()
		}
	}
	w := newWorld(s, opts)
	var err error
	if w.limiter, err = law.Start(w); err != nil {
		return nil, err
	}
	if err := w.loop(ctx, source, opts.Progress); err != nil {
		return nil, err
	}
	return w.conclude(), nil
}

func newWorld(s *Scenario, opts Options) *World {
	n := s.Service.size()
	w := &World{
		scenario: s, seed: opts.Seed, objectives: s.Objectives(),
		finishes:  newTournament(n),
		demands:   *rand.NewPCG(opts.Seed, streamDemands),
		chance:    rand.New(rand.NewPCG(opts.Seed, streamService)),
		retries:   rand.New(rand.NewPCG(opts.Seed, streamRetries)),
		shares:    cumulative(s.Service.Skew),
		service:   newCondition(s.Service),
		instances: make([]instance, n),
		serving:   n,
		result:    Result{Scenario: s.Name, Seed: opts.Seed},
	}
	w.deadline = cmp.Or(s.Deadline, w.objectives.P99, s.Clients.Timeout, never)
	w.score.timeline = timeline{most: opts.Points, step: 1}
	for i := range w.instances {
		in := &w.instances[i]
		in.index = i
		if s.Service.Pause > 0 {
			w.at(w.phase(s.Service.PauseEvery), func() { w.pause(in) })
		}
	}
	for i := range s.Changes {
		w.at(s.Changes[i].At, func() { w.change(&s.Changes[i]) })
	}
	w.startScraping()
	w.Every(time.Second, w.scoreSecond)
	return w
}

func cumulative(weights []float64) []float64 {
	sums, total := make([]float64, len(weights)), 0.0
	for i, weight := range weights {
		total += weight
		sums[i] = total
	}
	return sums
}

func (w *World) loop(ctx context.Context, source Source, progress func(time.Duration)) error {
	end := never
	next := w.read(source, &end)
	for events := 0; w.err == nil; events++ {
		if events%(1<<16) == 0 {
			if w.err = ctx.Err(); progress != nil {
				progress(w.now)
			}
		}
		finish, call, timer := w.finishes[1], never, w.timers[0].at
		if len(w.dependency.calls) > 0 {
			call = w.dependency.calls[0].at
		}
		now := min(next.At, finish.at, call, timer)
		if now > end {
			break
		}
		switch w.now = now; now {
		case timer:
			w.timers.pop()()
		case finish.at:
			w.finish(&w.instances[finish.value])
		case call:
			w.endCall()
		default:
			r := w.newRequest()
			r.arrival, r.luck = next, w.demands.Uint64()
			w.offer(r, w.demands.Uint64())
			next = w.read(source, &end)
		}
	}
	return w.err
}

// read gets the next arrival. After the last, it sets the end of the run.
func (w *World) read(source Source, end *time.Duration) Arrival {
	a, err := source.Next()
	switch {
	case err == nil && a.At <= maxDuration && a.Work <= maxWork:
		a.At = max(a.At, w.now)
		return a
	case err == nil:
		w.err = fmt.Errorf("an arrival at %v with %v of work is beyond the limits of ten years and %v", a.At, a.Work, maxWork)
	case !errors.Is(err, io.EOF):
		w.err = err
	}
	*end = (cmp.Or(w.scenario.Duration(), w.now+1) + time.Second - 1).Truncate(time.Second)
	return Arrival{At: never}
}

func (w *World) at(when time.Duration, do func()) { w.timers.push(when, do) }

func (w *World) phase(period time.Duration) time.Duration {
	return time.Duration(w.chance.Int64N(int64(period)))
}

func (w *World) repeat(first, period time.Duration, do func(now time.Duration)) {
	var tick func()
	tick = func() {
		do(w.now)
		w.at(w.now+period, tick)
	}
	w.at(first, tick)
}

// Every calls a function once in each period, at its end.
func (w *World) Every(period time.Duration, do func(now time.Duration)) {
	w.repeat(w.now+period, period, do)
}

// Scenario is what is being run. A Law must not change it, nor look at its future.
func (w *World) Scenario() *Scenario { return w.scenario }

// Instances is the size of the fleet.
func (w *World) Instances() int { return len(w.instances) }

// Random returns a new generator, which the run's seed determines.
func (w *World) Random() *rand.Rand { return rand.New(rand.NewPCG(w.seed, streamLaw)) }

// CPUSeconds is an instance's CPU time so far, over its quota: its rate is the fraction in use.
func (w *World) CPUSeconds(index int) float64 {
	in := &w.instances[index]
	return (in.busyNanos + float64(w.now-in.updated)*in.busy) * 1e-9
}
