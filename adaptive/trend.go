package adaptive

import (
	"math"
	"time"
)

const (
	// A rate or a quantile wanders, and successive windows overlap, so chance looks like a trend.
	// Under trendFrom of its target, its slope may stop a raise but never cause a cut.
	trendFrom = 0.8
	// A slope is looked for at every sample, and a false one cuts the rate. So a rise counts only
	// beyond slopeSigmas standard errors.
	slopeSigmas = 4
	// Noise is the mean of at least the first of these samples, so that one bend does not pass for it,
	// and of at most the second, so that a few quiet ones do not hide it.
	leastNoiseMemory, mostNoiseMemory = 5, 20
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
}

// trend follows a signal while the rate stands still. A backlog keeps moving at a steady rate and
// CPU does not; the slope tells them apart, so nobody has to say which kind a query is.
type trend struct {
	samples []sample // the last few, all taken since the rate last changed
	noise   float64
	bends   float64 // how many measurements noise is the mean of
	last    outlook // the zero value until the samples have given one
}

func (t *trend) restart() { t.samples, t.last = t.samples[:0], outlook{} }

// look reports false until the signal has seen enough of the present rate.
func (t *trend) look(r Reading, s *situation, target float64) (outlook, bool) {
	at := s.now - r.Age
	if !s.saw(r, s.changed) {
		t.restart()
		return outlook{}, false
	}
	t.add(sample{at, r.Value}, r.Interval)
	t.noise = min(t.noise, max(math.Abs(r.Value), target/4)/2) // noise learned far from here is no guide
	o := outlook{at: at, admitted: s.admittedBehind(r), value: r.Value, ahead: r.Value, noise: t.noise}
	if len(t.samples) > 1 {
		// Two steps ahead: one to take effect, and one to be seen.
		o.horizon = 2 * (r.Window + 3*r.Interval).Seconds()
		o.slope = t.slope()
		if r.Window > 0 && r.Value <= trendFrom*target {
			o.slope = min(max(o.slope, 0), 0.99*(target-r.Value)/o.horizon)
		}
		o.ahead += o.slope * o.horizon
	}
	// Near the target it takes a third sample to tell slope from noise. Far from it, or over it before
	// the rate has ever moved, waiting would cost more than a false step.
	first := s.changed == never && r.Value > target
	far := len(t.samples) > 1 && math.Abs(o.ahead-target) > target/2
	if len(t.samples) < 3 && !far && !first {
		return outlook{}, false
	}
	t.last = o
	return o, true
}

// add keeps a sample, unless it is the last one read again, and updates noise.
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
		t.bends = min(t.bends+1, mostNoiseMemory)
		t.noise += (min(bend, 2*t.noise+0.05*math.Abs(v[1].value)) - t.noise) / max(t.bends, leastNoiseMemory)
	}
}

// slope is shrunk towards zero by as much as noise could account for.
func (t *trend) slope() float64 {
	first, last := t.samples[0], t.samples[len(t.samples)-1]
	rise := last.value - first.value
	if rise == 0 {
		return 0
	}
	chance := slopeSigmas * math.Sqrt2 * t.noise
	return rise / (last.at - first.at).Seconds() * max(0, 1-chance*chance/(rise*rise))
}
