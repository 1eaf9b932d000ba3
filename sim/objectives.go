package sim

import (
	"cmp"
	"math"
	"time"

	"github.com/flyball/flyball/internal/builtin"
)

// Duration is the length of the longest Load. It is zero with Arrivals, whose end is not known in advance.
func (s *Scenario) Duration() time.Duration {
	if len(s.Load) == 0 {
		return 0
	}
	longest := length(s.Load)
	for i := range s.Endpoints {
		longest = max(longest, length(s.Endpoints[i].Load))
	}
	return longest
}

func length(load []Phase) (total time.Duration) {
	for _, p := range load {
		total += p.For
	}
	return total
}

// Capacity is the most requests a second that a valid scenario's service can finish at the start.
func (s *Scenario) Capacity() float64 { return newCondition(s.Service).capacity() }

// UnloadedP99 is the 99th percentile of latency with no queue anywhere, at the start.
func (s *Scenario) UnloadedP99() time.Duration { return newCondition(s.Service).unloaded }

// UnloadedMean is the mean latency with no queue anywhere, at the start.
func (s *Scenario) UnloadedMean() time.Duration {
	if m := s.Service.Model; m != nil {
		return m.FirstToken(m.Prompt.Mean)
	}
	return s.Service.MeanWork() + s.Service.reading() + s.Service.Dependency.Latency
}

// Objectives are the targets that a run is scored on. Each is zero if there is none.
type Objectives struct {
	P99          time.Duration
	CPU, Backlog float64
}

// Objectives gives the tightest target that the policy sets on each measure.
func (s *Scenario) Objectives() Objectives {
	tightest := map[string]float64{}
	for _, signal := range s.Policy.Signals() {
		if measure := s.Measure(signal.Name); tightest[measure] == 0 || signal.Target < tightest[measure] {
			tightest[measure] = signal.Target
		}
	}
	return Objectives{
		P99:     time.Duration(math.Round(tightest[builtin.P99] * 1e9)),
		CPU:     tightest[builtin.CPU],
		Backlog: tightest[signalBacklog],
	}
}

// Measure says what a signal of the policy measures.
func (s *Scenario) Measure(signal string) string {
	measure := cmp.Or(s.Metrics.Signals[signal], signal)
	if measure == builtin.FirstToken {
		return builtin.P99 // a simulated request has one latency: the time to its first content
	}
	if _, found := builtin.Find(measure); found {
		return measure
	}
	return signalBacklog
}

// MeanWork is the mean of the mix of service times.
func (s *Service) MeanWork() time.Duration { return time.Duration(newMix(s.Work).mean) }

// reading is the CPU time that a request costs before its work.
func (s *Service) reading() time.Duration {
	if s.RunQueue == nil {
		return 0
	}
	return s.RunQueue.Read
}

func (s *Service) size() int { return max(1, s.Instances) }
