package adaptive

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// show is run, with the answers that operators are shown. It returns the last of those, and the writes.
func (m *traffic) show(rate float64, span time.Duration) (admitted float64, writes int) {
	for range span / MeasureEvery {
		m.run(rate, MeasureEvery)
		if m.updateReport(m.now) {
			writes++
		}
		admitted = m.Report().Shown().Admitted
	}
	return admitted, writes
}

// Random arrivals stray from their rate by chance, so a few runs in a hundred may show one that is a tenth off.
func TestRandomArrivalsAreShownTrulyAndSeldomWritten(t *testing.T) {
	const runs = 40
	for _, rate := range []float64{2, 20, 200} {
		var off, offAfterTripling, writes int
		for seed := range uint64(runs) {
			m := traffic{random: rand.New(rand.NewPCG(seed, 1))}
			m.show(rate, 10*time.Minute)
			shown, written := m.show(rate, time.Hour)
			writes += written
			if math.Abs(shown/rate-1) > 0.1 {
				off++
			}
			if shown, _ := m.show(3*rate, 2*time.Minute); math.Abs(shown/rate/3-1) > 0.1 {
				offAfterTripling++
			}
		}
		t.Logf("%v/s, %d runs: %d over a tenth off, %d two minutes after it tripled, and %d writes an hour", rate, runs, off, offAfterTripling, writes/runs)
		if max(off, offAfterTripling) > runs/10 || writes > 10*runs {
			t.Errorf("%v/s is not shown truly, or is written too often", rate)
		}
	}
}
