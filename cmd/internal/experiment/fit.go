package experiment

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/sim"
	"github.com/flyball/flyball/sim/trace"
)

// fitError is how far a fitted latency may be moved so that workers come whole. The fit is no closer than that.
const fitError = 0.05

// fit is nil unless a trace records latencies.
func (e *Experiment) fit() *trace.Fit {
	if e.Trace == nil {
		return nil
	}
	return e.Trace.Summary.Fit
}

// ample is a capacity that would have carried the log's load without a standing queue:
// each instance has the workers that the load keeps busy, and the square root of that to spare.
func ample(f *trace.Fit, instances float64) float64 {
	busy := f.Carried * f.Mean / instances
	return instances * max(1, math.Ceil(busy+math.Sqrt(busy))) / f.Mean
}

// shapedLike gives work of this mean whose spread and tail are the log's.
func shapedLike(f *trace.Fit, mean time.Duration) (mix []sim.Work) {
	for _, kind := range f.Work {
		kind.Mean = max(1, time.Duration(float64(kind.Mean)*mean.Seconds()/f.Mean))
		mix = append(mix, kind)
	}
	return mix
}

// noteFit says what was taken from the log, and what it could not tell.
func (e *Experiment) noteFit(f *trace.Fit, given Service) {
	if given.Latency == 0 {
		e.Note("Fitted to %s latencies in the log: at its quietest a request took %s, with a p99 of %s.",
			text.Whole(f.Timed), text.Latency(f.Mean), text.Latency(f.P99))
	}
	switch slow := text.Elapsed(math.Round(f.SlowSeconds)); {
	case given.Capacity != "":
	case f.Capacity > 0:
		e.Note("Fitted a capacity of %s/s: that is what the service finished during the %s for which a queue stood.", text.Short(f.Capacity), slow)
	case f.SlowSeconds > 0:
		e.Note("The log cannot tell the capacity. The service carried %s/s, and was slow for %s, but not clearly from load.", text.Short(f.Carried), slow)
	default:
		e.Note("The log cannot tell the capacity, since no queue builds up in it. The service carried %s/s.", text.Short(f.Carried))
	}
}
