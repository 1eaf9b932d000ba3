package permits

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ends"
)

// overload offers a pool of workers half of its capacity and then three times it, through a gateway that
// delays a share of the ends. It returns the share refused in the calm, and the goodput after.
func (r *rig) overload(workers int, work time.Duration, share float64, delay time.Duration) (refusedInCalm, goodput float64) {
	const calm, length, target = 3 * time.Second, 10 * time.Second, 200 * ms
	random, start := rand.New(rand.NewPCG(1, 0)), time.Now()
	capacity, freeAt := float64(workers)/work.Seconds(), make([]time.Duration, workers)
	for now := time.Duration(0); now < calm+length; now = time.Since(start) {
		load := 0.5
		if now >= calm {
			load = 3
		}
		a, latency, late := r.ask(gateway, "guarded"), time.Duration(0), time.Duration(0)
		if a.Admitted {
			worker := slices.Index(freeAt, slices.Min(freeAt))
			freeAt[worker] = max(freeAt[worker], now) + time.Duration((0.5+random.Float64())*float64(work))
			latency = freeAt[worker] - now
		}
		if random.Float64() < share {
			late = delay
		}
		if a.Permit != "" {
			time.AfterFunc(latency+late, func() { r.End(a.Permit, End{Latency: &latency}) })
		}
		switch {
		case now < calm && !a.Admitted:
			refusedInCalm += 1 / (load * capacity * calm.Seconds())
		case now >= calm && a.Admitted && latency <= target:
			goodput += 1 / (capacity * length.Seconds())
		}
		time.Sleep(time.Duration(random.ExpFloat64() / (load * capacity) * float64(time.Second)))
	}
	return refusedInCalm, goodput
}

func TestGoodputOutlastsLostAndLateEnds(t *testing.T) {
	const never = 2 * ends.LongestLife
	for workers, work := range map[int]time.Duration{1: 4 * ms, 8: 20 * ms} {
		for _, c := range []struct {
			share float64
			delay time.Duration
		}{{0.01, never}, {0.2, never}, {0.2, 2 * time.Second}} {
			run(t, func(r *rig) {
				if refused, goodput := r.overload(workers, work, c.share, c.delay); refused > 0.01 || goodput < 0.9 {
					r.Errorf("%d workers, with %v of ends %v late: refused %.3f in the calm, and goodput is %.3f", workers, c.share, c.delay, refused, goodput)
				}
			})
		}
	}
}
