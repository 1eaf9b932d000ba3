package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/policy"
)

// outlook is where a signal stands and where it is heading, at one admitted rate.
type outlook struct {
	at       time.Duration
	admitted float64
	value    float64
	slope    float64 // a second
	horizon  float64 // seconds
	ahead    float64 // value + slope x horizon
	noise    float64 // of one sample
	window   time.Duration
}

// trend follows a signal while the rate stands still. A backlog keeps moving at a steady rate and
// CPU does not; the slope tells them apart, so nobody has to say which kind a query is.
type trend struct {
	samples []sample // the last few, all taken since the rate last changed
	noise   float64
	last    outlook // the zero value until the samples have given one
}

func (t *trend) restart() { t.samples, t.last = t.samples[:0], outlook{} }

// look reports false until the signal has seen enough of the present rate.
func (t *trend) look(r Reading, s *situation, signal policy.Signal) (outlook, bool) {
	at := s.now - r.Age
	if at-r.Window < s.changed+reaction {
		t.restart()
		return outlook{}, false
	}
	t.add(sample{at, r.Value}, r.Interval)
	t.noise = min(t.noise, max(math.Abs(r.Value), signal.Target/4)/2) // noise learned far from here is no guide
	// A window's first sample lies some way inside it, so the oldest part of it is left out.
	o := outlook{at: at, admitted: s.admitted.mean(at-r.Window*2/3, at), value: r.Value, ahead: r.Value, noise: t.noise, window: r.Window}
	if signal.Name != policy.SignalCPU {
		if len(t.samples) > 1 {
			// Two steps ahead: one to take effect, and one to be seen.
			o.horizon = 2 * (r.Window + 3*r.Interval).Seconds()
			o.slope = t.slope()
			o.ahead += o.slope * o.horizon
		}
		// Far from the target, act at once. Near it, a third sample separates slope from noise.
		first := s.changed == never && r.Value > signal.Target
		far := len(t.samples) > 1 && math.Abs(o.ahead-signal.Target) > signal.Target/2
		if len(t.samples) < 3 && !far && !first {
			return outlook{}, false
		}
	}
	t.last = o
	return o, true
}

func (t *trend) add(s sample, interval time.Duration) {
	n := len(t.samples)
	if n > 0 && s.at < t.samples[n-1].at+interval*3/4 {
		return
	}
	const kept = 3
	t.samples = append(t.samples[max(0, n-kept+1):], s)
	if v := t.samples; len(v) == kept {
		// What a straight line does not explain is noise. One jump must not pass for lasting noise.
		bend := math.Abs(v[0].value-2*v[1].value+v[2].value) / 2
		t.noise += 0.2 * (min(bend, 2*t.noise+0.05*math.Abs(v[1].value)) - t.noise)
	}
}

// slope is shrunk towards zero by as much as noise could account for.
func (t *trend) slope() float64 {
	first, last := t.samples[0], t.samples[len(t.samples)-1]
	rise := last.value - first.value
	if rise == 0 {
		return 0
	}
	return rise / (last.at - first.at).Seconds() * max(0, 1-8*t.noise*t.noise/(rise*rise))
}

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

func (r *response) gain(o outlook, signal policy.Signal) float64 {
	// With nothing learned, take the signal to be in proportion to the rate.
	prior := max(o.ahead, signal.Target/10) / max(o.admitted, 1e-9)
	b := r.before
	r.before = outlook{}
	change := o.admitted - b.admitted
	if signal.Name == policy.SignalCPU {
		if b.admitted > 0 && change < 0 && o.value > signal.Target*1.05 && math.Abs(o.value/b.value-1) < 0.03 {
			return prior / 2 // pegged: the reading no longer says how far over it is
		}
		if math.Abs(o.value/signal.Target-1) < 0.1 {
			// So near the target, a short window shows mostly noise: correct only a part of it.
			return prior * (1 + 5/max(o.window.Seconds(), 2))
		}
		return prior
	}
	if b.admitted > 0 && change != 0 {
		unchanged := max(0, b.value+b.slope*(o.at-b.at).Seconds()) + b.slope*o.horizon
		effect, assumed := o.ahead-unchanged, max(r.learned, prior/4)
		if max(math.Abs(effect), math.Abs(assumed*change)) > max(0.1*signal.Target, 6*o.noise) {
			// Believe a strong response at once and a weak one by halves: too high only slows the loop.
			r.learned = min(max(effect/change, assumed/2), strongest*signal.Target/o.admitted)
			if math.Abs(change) < 0.01*b.admitted {
				r.learned = min(r.learned, assumed) // so small a change is lost among other causes
			}
		}
	}
	if r.learned == 0 {
		return prior
	}
	return max(r.learned, min(prior, signal.Target/o.admitted)/4)
}
