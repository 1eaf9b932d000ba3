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

func TestRandomArrivalsAreShownTrulyAndSeldomWritten(t *testing.T) {
	for _, rate := range []float64{2, 20, 200} {
		for seed := range uint64(3) {
			m := traffic{random: rand.New(rand.NewPCG(seed, 1))}
			m.show(rate, 10*time.Minute)
			shown, writes := m.show(rate, time.Hour)
			t.Logf("%v/s: shown %.3g/s, with %d writes in an hour", rate, shown, writes)
			if math.Abs(shown/rate-1) > 0.1 || writes > 20 {
				t.Errorf("%v/s, seed %d: shown %v/s, with %d writes in an hour", rate, seed, shown, writes)
			}
			if shown, _ := m.show(3*rate, 2*time.Minute); math.Abs(shown/rate/3-1) > 0.1 {
				t.Errorf("%v/s, seed %d: shown %v/s two minutes after it tripled", rate, seed, shown)
			}
		}
	}
}
