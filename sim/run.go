package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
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
	streamEnds
)

// World is a run in progress. Its exported methods are what a Law may see and do.
type World struct {
	scenario *Scenario
	seed     uint64
	limiter  Limiter
	flyball  deployment // the limiter, if it is Flyball's

	now      time.Duration
	timers   agenda[func()]
	calls    agenda[*Request] // to dependencies
	finishes tournament       // of servers
	err      error            // ends the run

	chance, retries *rand.Rand
	shares          []float64 // cumulative, with skew
	spare           []*Request

	main      *endpoint
	endpoints []*endpoint // the main one first
	servers   []*instance // those of every endpoint
	inFlight  []int       // in each instance, over all endpoints
	serving   int         // the first so many instances get requests: all, unless resized
	backlog   backlog

	prometheus prometheus
	seconds    int
	total      score // of all endpoints, when there are several
	result     Result
}

// Run simulates one law in one scenario. It ends with the load, or with the whole second that
// holds a Source's last arrival; requests still in flight are not counted as good.
func Run(ctx context.Context, s *Scenario, law Law, opts Options) (*Result, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	w := newWorld(s, opts)
	var err error
	if s.Arrivals != nil {
		w.main.source, err = s.Arrivals(opts.Seed)
		if err != nil {
			return nil, err
		}
		if closer, ok := w.main.source.(io.Closer); ok {
			defer closer.Close()
		}
	}
	w.limiter, err = law.Start(w)
	if err != nil {
		return nil, err
	}
	w.flyball, _ = w.limiter.(deployment)
	if err := w.loop(ctx, opts.Progress); err != nil {
		return nil, err
	}
	return w.conclude(), nil
}

func newWorld(s *Scenario, opts Options) *World {
	n := s.Service.size()
	w := &World{
		scenario: s, seed: opts.Seed,
		chance:   rand.New(rand.NewPCG(opts.Seed, streamService)),
		retries:  rand.New(rand.NewPCG(opts.Seed, streamRetries)),
		shares:   cumulative(s.Service.Skew),
		inFlight: make([]int, n),
		serving:  n,
		result:   Result{Scenario: s.Name, Seed: opts.Seed},
	}
	w.addEndpoints()
	w.finishes = newTournament(len(w.servers))
	w.total.timeline = timeline{most: opts.Points, step: 1}
	for _, e := range w.endpoints {
		e.score.timeline = w.total.timeline
	}
	for _, in := range w.servers {
		if in.service.Pause > 0 {
			w.at(w.phase(in.service.PauseEvery), func() { w.pause(in) })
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

// loop runs the events in order of time. They are of four kinds, each with a container that suits it:
// timers, ends of work, ends of calls to a dependency, and arrivals.
func (w *World) loop(ctx context.Context, progress func(time.Duration)) error {
	end := never
	for _, e := range w.endpoints {
		w.read(e, &end)
	}
	due := w.nextArrival()
	for events := 0; w.err == nil; events++ {
		if events%(1<<16) == 0 {
			w.err = ctx.Err()
			if progress != nil {
				progress(w.now)
			}
		}
		finish, call, timer := w.finishes[1], never, w.timers[0].at
		if len(w.calls) > 0 {
			call = w.calls[0].at
		}
		now := min(due.next.At, finish.at, call, timer)
		if now > end {
			break
		}
		w.now = now
		switch now {
		case timer:
			w.timers.pop()()
		case finish.at:
			w.finish(w.servers[finish.value])
		case call:
			w.endCall()
		default:
			r := w.newRequest()
			r.endpoint, r.arrival, r.luck = due, due.next, due.demands.Uint64()
			w.offer(r, due.demands.Uint64())
			w.read(due, &end)
			due = w.nextArrival()
		}
	}
	return w.err
}

// nextArrival gives the endpoint that gets the next request.
func (w *World) nextArrival() *endpoint {
	return slices.MinFunc(w.endpoints, func(a, b *endpoint) int { return cmp.Compare(a.next.At, b.next.At) })
}

// read gets an endpoint's next arrival. After the main one's last, it sets the end of the run.
func (w *World) read(e *endpoint, end *time.Duration) {
	a, err := e.source.Next()
	switch {
	case err == nil && a.At <= maxDuration && a.Work <= maxWork:
		a.At = max(a.At, w.now)
		e.next = a
		return
	case err == nil:
		w.err = fmt.Errorf("an arrival at %v with %v of work is beyond the limits of ten years and %v", a.At, a.Work, maxWork)
	case !errors.Is(err, io.EOF):
		w.err = err
	}
	e.next = Arrival{At: never}
	if e == w.main {
		*end = (cmp.Or(w.scenario.Duration(), w.now+1) + time.Second - 1).Truncate(time.Second)
	}
}

func (w *World) at(when time.Duration, do func()) { w.timers.push(when, do) }

// phase is a random offset within a period, since real timers are not in step with one another.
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
