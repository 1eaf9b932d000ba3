package keys

import (
	"math"
	"math/bits"
	"time"
)

const (
	registers     = 16 // in each shard, so 1,024 in all: a standard error of 3%
	refusedPeriod = time.Minute
)

// refusedKeys is one shard's part of a HyperLogLog of the keys refused in this period and the last.
type refusedKeys struct {
	ends           time.Duration
	current, older [registers]uint8
}

func (r *refusedKeys) add(hash uint64, now time.Duration) {
	r.rotate(now)
	// The lowest bits chose the shard, and the one that says occupied is always set.
	register := &r.current[hash>>6%registers]
	*register = max(*register, uint8(bits.LeadingZeros64(hash)+1))
}

func (r *refusedKeys) rotate(now time.Duration) {
	if now < r.ends {
		return
	}
	r.older = r.current
	if now >= r.ends+refusedPeriod {
		clear(r.older[:])
	}
	clear(r.current[:])
	r.ends = now - now%refusedPeriod + refusedPeriod
}

// estimator adds up the shards' registers.
type estimator struct{ harmonic, empty float64 }

func (e *estimator) add(r *refusedKeys, now time.Duration) {
	r.rotate(now)
	for i := range registers {
		rank := max(r.current[i], r.older[i])
		e.harmonic += 1 / float64(uint64(1)<<rank)
		if rank == 0 {
			e.empty++
		}
	}
}

// distinct is the standard estimate, with linear counting for small numbers (Flajolet and others, 2007).
func (e *estimator) distinct() float64 {
	const m = registers * shards
	if raw := 0.7213 / (1 + 1.079/m) * m * m / e.harmonic; raw > 2.5*m || e.empty == 0 {
		return math.Round(raw)
	}
	return math.Round(m * math.Log(m/e.empty))
}
