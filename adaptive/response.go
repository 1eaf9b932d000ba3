package adaptive

import "math"

// strongest bounds a learned response: a tenth of a percent of the rate moves the signal by its whole target.
const strongest = 1000

// response learns how far a signal moves for a change of rate, from the changes made so far.
type response struct {
	learned float64 // signal units for each request a second; zero until a change has been seen
	before  outlook // just before the last change, if that change is yet to be learned from
}

func (r *response) moved(before outlook) { r.before = before }

// gain is how far the signal is expected to move for each request a second.
func (r *response) gain(o outlook, target float64) float64 {
	// With nothing learned, take the signal to be in proportion to the rate.
	prior := max(o.ahead, target/10) / max(o.admitted, 1e-9)
	before := r.before
	r.before = outlook{}
	r.learn(before, o, target, prior)
	if r.learned == 0 {
		return prior
	}
	r.learned = min(r.learned, strongest*target/o.admitted) // The bound is applied at each use, as it depends on the rate.
	return max(r.learned, min(prior, target/o.admitted)/4)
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
