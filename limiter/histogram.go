package limiter

import (
	"math/bits"
	"time"
)

// Buckets is the number of finite buckets in a Histogram: four to each doubling from 0.5ms to
// 131s, so that a quantile is never more than 25% out for any target from 2ms to 60s.
const Buckets = 4*18 + 1

const bucketUnit = 125 * time.Microsecond

// BucketBound is the upper bound of bucket i, inclusive.
func BucketBound(i int) time.Duration { return time.Duration(4+i%4) << (i / 4) * bucketUnit }

// Histogram counts durations.
type Histogram struct {
	// Counts is not cumulative. Its last element is for durations beyond the last bound.
	Counts [Buckets + 1]uint64
	// Sum is in seconds.
	Sum    float64
	recent time.Duration // a running mean of the last few dozen
}

// Bound is the upper bound of Counts[i], inclusive.
func (*Histogram) Bound(i int) time.Duration { return BucketBound(i) }

func (h *Histogram) observe(d time.Duration) {
	h.Sum += float64(d) * 1e-9
	h.recent += (d - h.recent) >> 4
	if d <= 4*bucketUnit {
		h.Counts[0]++
		return
	}
	units := uint64(d-1) / uint64(bucketUnit)
	doublings := bits.Len64(units) - 3
	h.Counts[min(4*doublings+int(units>>doublings)-3, Buckets)]++
}
