package rivals

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/flyball/flyball/sim"
)

// Rival is one project's limiter.
type Rival struct {
	Name string
	// Knobs are the settings that a search may turn.
	Knobs []Knob
	// RateOnly says that it needs no word of when requests finish, and so can work in a gateway.
	RateOnly bool

	start func(*setup) sim.Limiter
}

// Knob is a setting and the values to try, in order.
type Knob struct {
	Name   string
	Values []float64
	// First is the value that a search starts from.
	First float64
}

// Tuning gives values to knobs. Those left out keep the project's own default.
type Tuning map[string]float64

// With returns the rival under a tuning; nil gives its defaults.
func (r Rival) With(t Tuning) sim.Law { return tuned{r.start, t} }

type tuned struct {
	start  func(*setup) sim.Limiter
	tuning Tuning
}

func (t tuned) Start(w *sim.World) (sim.Limiter, error) {
	s := w.Scenario()
	rate := s.Capacity() / float64(w.Instances())
	return t.start(&setup{
		world: w, tuning: t.tuning, rate: rate,
		target: cmp.Or(s.Objectives().P99, s.Deadline, s.Clients.Timeout, 2*s.UnloadedP99()).Seconds(),
		busy:   rate * s.UnloadedMean().Seconds(),
	}), nil
}

// All lists the rivals.
func All() []Rival {
	return slices.Concat(staticRivals(), netflixRivals(), envoyRivals(), bbrRivals(), failsafeRivals(), apertureRivals())
}

// setup is what a rival is configured from. Its amounts are for one instance.
type setup struct {
	world  *sim.World
	tuning Tuning
	target float64 // seconds
	rate   float64 // the capacity at the start
	busy   float64 // the requests in flight at that rate, with no queue
}

// scaled is a knob's value in a unit, or the project's default.
func (s *setup) scaled(knob string, unit, standard float64) float64 {
	if value, ok := s.tuning[knob]; ok {
		return value * unit
	}
	return standard
}

func (s *setup) value(knob string, standard float64) float64 { return s.scaled(knob, 1, standard) }

// span is a knob that counts in latency targets.
func (s *setup) span(knob string, standard time.Duration) time.Duration {
	return time.Duration(s.scaled(knob, s.target*1e9, float64(standard)))
}

// bounded is a concurrency limit with its floor and ceiling.
type bounded struct{ limit, lowest, highest float64 }

func (b *bounded) set(limit float64) { b.limit = clamp(limit, b.lowest, b.highest) }
func (b *bounded) ceiling() float64  { return math.Floor(b.limit) }

func (b *bounded) admit(inFlight int, _ time.Duration) bool { return float64(inFlight+1) <= b.limit }

// withBounds adds the knobs that bounds reads.
func withBounds(knobs ...Knob) []Knob {
	return append([]Knob{
		{"max_per_capacity_x_target", []float64{0.2, 0.3, 0.45, 0.6, 0.8, 1.2, 2, 4, 16}, 0.8},
		{"min_per_busy", []float64{0.1, 0.3, 0.6, 1, 1.4, 1.7, 2, 2.5, 3}, 1},
	}, knobs...)
}

// bounds tunes a project's default bounds. A tuned limit starts at what keeps the service busy.
func (s *setup) bounds(standard bounded) bounded {
	b := bounded{lowest: math.Ceil(s.scaled("min_per_busy", s.busy, standard.lowest))}
	b.highest = max(b.lowest, math.Ceil(s.scaled("max_per_capacity_x_target", s.rate*s.target, standard.highest)))
	b.set(standard.limit)
	if len(s.tuning) > 0 {
		b.set(math.Ceil(s.busy))
	}
	return b
}

// gate is one instance's limiter.
type gate interface {
	admit(inFlight int, now time.Duration) bool
	done(sample)
	// ceiling is the cap on requests in flight, for the timeline.
	ceiling() float64
}

// sample is a finished request.
type sample struct {
	now, latency time.Duration
	inFlight     int // when it started, itself included
	dropped      bool
}

// gates is a fleet of independent limiters.
type gates struct {
	each     []gate
	inFlight []int
}

func (s *setup) gates(newGate func(instance int) gate) sim.Limiter {
	g := &gates{inFlight: make([]int, s.world.Instances())}
	for i := range g.inFlight {
		g.each = append(g.each, newGate(i))
	}
	return g
}

func (g *gates) Admit(r *sim.Request, now time.Duration) bool {
	if !g.each[r.Instance].admit(g.inFlight[r.Instance], now) {
		return false
	}
	g.inFlight[r.Instance]++
	return true
}

func (g *gates) Done(r *sim.Request, now time.Duration) {
	g.inFlight[r.Instance]--
	g.each[r.Instance].done(sample{now, now - r.Start, r.InFlight, r.Dropped})
}

func (g *gates) Status() (s sim.Status) {
	for _, each := range g.each {
		s.InFlightCap += each.ceiling()
	}
	return s
}
