package planning

import (
	"math"
	"time"
)

const (
	levelHints = 3
	hintCount  = levelHints + 2*len(seasonHints{})
	// blendMemory is how long an error goes on shaping the blend.
	blendMemory = 2 * week
	// caution is how much evidence it takes to move a weight halfway from zero.
	caution = 2 * time.Hour
)

// hints are what a forecast is made of. Each is a difference of loads.
type hints [hintCount]float64

// blend is a running regression of the change in load on the hints. Each case is weighted by the
// inverse of its error, which minimises absolute error: one outage or spike teaches it little.
type blend struct {
	weights  hints
	products [hintCount]hints // sums of each pair of hints
	moments  hints            // sums of each hint with the change
	error    float64          // the typical one
	cases    float64
}

func (b *blend) of(h hints) (change float64) {
	for i, w := range b.weights {
		change += w * h[i]
	}
	return change
}

func (b *blend) learn(h hints, change float64, step time.Duration) {
	miss, keep := math.Abs(change-b.of(h)), 1-weight(step, blendMemory)
	b.cases = b.cases*keep + 1
	b.error += (miss - b.error) / b.cases
	if b.error < 1e-9 {
		return // nothing has ever been missed
	}
	trust := 1 / max(miss, b.error/2)
	for i := range h {
		b.moments[i] = b.moments[i]*keep + trust*h[i]*change
		for j := range h {
			b.products[i][j] = b.products[i][j]*keep + trust*h[i]*h[j]
		}
	}
	b.solve(b.error * caution.Seconds() / step.Seconds())
}

// solve improves the weights by coordinate descent. It starts from the last ones, so a few passes do.
func (b *blend) solve(ridge float64) {
	const passes = 4
	for range passes {
		for i := range b.weights {
			b.weights[i] += (b.moments[i] - b.of(b.products[i]) - ridge*b.weights[i]) / (b.products[i][i] + ridge)
		}
	}
}
