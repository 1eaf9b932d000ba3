package autoscale

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/flyball/flyball/sim/trace"
)

// Load is a rate at each step, with straight lines between. Only its shape matters.
type Load struct {
	Step  time.Duration
	Rates []float64
}

func (l Load) at(t time.Duration) float64 {
	i := t / l.Step
	return l.Rates[i] + (l.Rates[i+1]-l.Rates[i])*float64(t%l.Step)/float64(l.Step)
}

// FromTrace reads a load at the trace's own step, or a minute if that is longer. It carries a rate across a gap.
func FromTrace(t *trace.Trace) (Load, error) {
	const maxSteps = 1 << 20
	l := Load{Step: max(time.Duration(t.Summary.StepSeconds*1e9), time.Minute)}
	rate := 0.0
	for count, err := range t.Counts(l.Step) {
		if err != nil {
			return Load{}, err
		}
		if len(l.Rates) == maxSteps {
			return Load{}, fmt.Errorf("the trace has more than %d steps of %v; cut it with --trace.from", maxSteps, l.Step)
		}
		if !math.IsNaN(count) {
			rate = count / l.Step.Seconds()
		}
		l.Rates = append(l.Rates, rate)
	}
	return l, nil
}

// Shop is fifteen made-up days. Each has a quiet night, a rush as the doors open at 09:00, and a
// surge at some hour that nothing foretells.
func Shop(seed uint64) Load {
	const days, minutes = 15, 24 * 60
	random := rand.New(rand.NewPCG(seed, 0))
	// A rush builds over five minutes and fades over an hour.
	rush := func(since float64) float64 { return min(max(since/5, 0), 1) * math.Exp(-max(since-5, 0)/60) }
	l, drift := Load{Step: time.Minute}, 0.0
	for range days {
		surge := random.Float64() * (minutes - 180)
		for minute := range minutes {
			m := float64(minute)
			drift = 0.99*drift + 0.01*random.NormFloat64()
			usual := 1 - 0.6*math.Cos(2*math.Pi*(m-180)/minutes)
			l.Rates = append(l.Rates, usual*(1+rush(m-9*60)+rush(m-surge))*math.Exp(drift))
		}
	}
	return l
}
