package adaptive

import (
	"math"

	"github.com/flyball/flyball/policy"
)

// strongest bounds a learned response: a tenth of a percent of the rate moves the signal by its whole target.
const strongest = 1000

// response learns how far a signal moves for a change of rate, from the changes made so far.
type response struct {
	learned float64 // signal units for each request a second; zero until a change has been seen
	before  outlook // just before the last change, if that change is yet to be learned from
	cut     bool
}

func (r *response) moved(rate float64, before outlook) {
	r.before, r.cut = before, rate < before.admitted
}

// gain is how far the signal is expected to move for each request a second.
func (r *response) gain(o outlook, signal policy.Signal) float64 {
	// With nothing learned, take the signal to be in proportion to the rate.
	prior := max(o.ahead, signal.Target/10) / max(o.admitted, 1e-9)
	before := r.before
	r.before = outlook{}
	if signal.Name == policy.SignalCPU {
		return cpuGain(before, o, signal.Target, prior)
	}
	r.learn(before, o, signal.Target, prior)
	if r.learned == 0 {
		return prior
	}
	r.learned = min(r.learned, strongest*signal.Target/o.admitted) // at each use, since it may date from a trickle
	return max(r.learned, min(prior, signal.Target/o.admitted)/4)
}

// cpuGain learns nothing, since CPU is in proportion to the rate until it is pegged.
func cpuGain(before, o outlook, target, prior float64) float64 {
	if before.admitted > 0 && o.admitted < before.admitted && o.value > target*1.05 && math.Abs(o.value/before.value-1) < 0.03 {
		return prior / 2 // pegged: the reading no longer says how far over it is
	}
	if math.Abs(o.value/target-1) < 0.1 {
		// So near the target, a short window shows mostly noise: correct only a part of it.
		return prior * (1 + 5/max(o.window.Seconds(), 2))
	}
	return prior
}

// learn compares where the signal is heading with where it was heading before the rate changed.
func (r *response) learn(before, o outlook, target, prior float64) {
	change := o.admitted - before.admitted
	if before.admitted <= 0 || change == 0 {
		return
	}
	unchanged := max(0, before.value+before.slope*(o.at-before.at).Seconds()) + before.slope*o.horizon
	effect, assumed := o.ahead-unchanged, max(r.learned, prior/4)
	if max(math.Abs(effect), math.Abs(assumed*change)) > max(0.1*target, 6*o.noise) {
		// Believe a strong response at once and a weak one by halves: too high only slows the loop.
		r.learned = max(effect/change, assumed/2)
		if math.Abs(change) < 0.01*before.admitted {
			r.learned = min(r.learned, assumed) // so small a change is lost among other causes
		}
	}
}
