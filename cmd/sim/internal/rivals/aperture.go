package rivals

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/sim"
)

func apertureRivals() []Rival {
	knobs := func(cut Knob) []Knob {
		return []Knob{
			{"max_multiplier", []float64{0.5, 0.75, 1, 1.1, 1.5, 2}, 1.1},
			{"p99_targets", []float64{0.5, 0.65, 0.8, 1, 1.5, 3}, 1},
			{"increment", []float64{0.005, 0.012, 0.025, 0.05, 0.1, 0.2}, 0.05},
			cut,
		}
	}
	return []Rival{
		{
			Name: "aperture-aimd", RateOnly: true, start: func(s *setup) sim.Limiter { return startAperture(s, true) },
			Knobs: knobs(Knob{"slope", []float64{-0.05, -0.1, -0.25, -0.5, -1, -2}, -0.25}),
		},
		{
			Name: "aperture-aiad", RateOnly: true, start: func(s *setup) sim.Limiter { return startAperture(s, false) },
			Knobs: knobs(Knob{"decrement", []float64{0.025, 0.05, 0.1, 0.2, 0.4, 0.6}, 0.2}),
		},
	}
}

const (
	apertureEvery  = 10  // seconds between decisions
	apertureWindow = 30  // seconds of rates and latency
	apertureOff    = 2.0 // a multiplier from which nothing is limited
)

// scheduler turns a signal into a multiplier on offered load.
type scheduler struct {
	gradient                          bool // AIMD, and otherwise AIAD
	slope, increment, decrement, most float64
	integral, multiplier              float64
}

func newScheduler(s *setup, gradient bool) scheduler {
	most := s.value("max_multiplier", apertureOff)
	return scheduler{gradient, s.value("slope", -1), s.value("increment", 0.025), s.value("decrement", 0.05), most, most, most}
}

// step takes the signal over its set point, and the share of requests that were accepted.
func (s *scheduler) step(ratio, accepted float64) {
	switch overloaded := ratio > 1; {
	case s.gradient && overloaded:
		s.integral, s.multiplier = 0, accepted*clamp(math.Pow(ratio, s.slope), 0.1, 1)
	case s.gradient:
		s.integral = min(s.integral+s.increment, s.most)
		s.multiplier = accepted + s.integral
	case overloaded:
		s.multiplier = max(0, min(s.multiplier, 1)-s.decrement)
	default:
		s.multiplier = min(s.multiplier+s.increment, s.most)
	}
}

// aperture is Aperture's load scheduler. It refuses at once what Aperture would queue until
// the request's deadline, since an answer after such a wait would not count as goodput.
type aperture struct {
	sim.Unlimited
	scheduler
	setup    *setup
	agents   []apertureAgent
	limiting bool
	// history is the fleet's running totals at each decision, as far back as the latency baseline.
	history  []apertureTotals
	baseline float64
}

type apertureAgent struct {
	bucket
	offered, accepted float64
	history           []float64 // offered, at each decision in the window
}

type apertureTotals struct{ offered, accepted, answers, seconds float64 }

func startAperture(s *setup, gradient bool) sim.Limiter {
	a := &aperture{scheduler: newScheduler(s, gradient), setup: s, history: []apertureTotals{{}}}
	for range s.world.Instances() {
		a.agents = append(a.agents, apertureAgent{history: []float64{0}})
	}
	s.world.Every(apertureEvery*time.Second, a.decide)
	return a
}

func (a *aperture) Admit(r *sim.Request, now time.Duration) bool {
	agent := &a.agents[r.Instance]
	agent.offered++
	if a.limiting && !agent.take(now) {
		return false
	}
	agent.accepted++
	return true
}

func (a *aperture) decide(now time.Duration) {
	const steps = apertureWindow / apertureEvery
	var totals apertureTotals
	totals.answers, totals.seconds = a.setup.world.Answered()
	for i := range a.agents {
		totals.offered += a.agents[i].offered
		totals.accepted += a.agents[i].accepted
	}
	a.history = keepLast(a.history, totals, 1800/apertureEvery+1)
	before, accepted := a.history[max(0, len(a.history)-1-steps)], 1.0
	if totals.offered > before.offered {
		accepted = (totals.accepted - before.accepted) / (totals.offered - before.offered)
	}
	if _, tuned := a.setup.tuning["p99_targets"]; a.gradient && !tuned {
		a.step(a.latencyRatio(before, totals, now), accepted)
	} else {
		a.step(a.objectiveRatio(), accepted)
	}
	a.limiting = a.multiplier < apertureOff && now >= apertureWindow*time.Second
	for i := range a.agents {
		agent := &a.agents[i]
		agent.history = keepLast(agent.history, agent.offered, steps+1)
		agent.refill(now)
		agent.rate = a.multiplier * (agent.offered - agent.history[0]) / apertureWindow
		agent.size = agent.rate
		agent.used = min(agent.used, max(1, agent.size))
	}
}

// latencyRatio is the latency blueprint's signal. Like any failed query, no data gives "not overloaded".
func (a *aperture) latencyRatio(before, latest apertureTotals, now time.Duration) float64 {
	if !a.setup.world.MetricsUp() || latest.answers == before.answers {
		return 0
	}
	mean := func(since apertureTotals) float64 {
		return (latest.seconds - since.seconds) / (latest.answers - since.answers)
	}
	if a.baseline == 0 || now%(apertureWindow*time.Second) == 0 {
		a.baseline = mean(a.history[0])
	}
	return mean(before) / (1.25 * a.baseline)
}

// objectiveRatio is one query over all the scenario's objectives: the one that is furthest over.
func (a *aperture) objectiveRatio() (worst float64) {
	w := a.setup.world
	for _, signal := range w.Scenario().Policy.Signals() {
		measure := w.Scenario().Measure(signal.Name)
		if measure == builtin.P99 {
			signal.Target *= a.setup.value("p99_targets", 1)
		}
		if ratio := w.Read(measure).Value / signal.Target; ratio > worst {
			worst = ratio
		}
	}
	return worst
}

func (a *aperture) Status() (s sim.Status) {
	for i := range a.agents {
		if a.limiting {
			s.Limit += a.agents[i].rate
		}
	}
	return s
}
