package quantile

import "math"

// Bucket counts the observations up to and including Bound.
type Bucket struct{ Bound, Count float64 }

// Of interpolates the q-quantile of values that are not negative. The buckets are cumulative and in
// order, and the last bound is +Inf. A quantile beyond the last finite bound reads as that bound.
// With no observations it is NaN.
func Of(q float64, buckets []Bucket) float64 {
	if len(buckets) < 2 || !(buckets[len(buckets)-1].Count > 0) {
		return math.NaN()
	}
	rank := q * buckets[len(buckets)-1].Count
	var below Bucket
	for _, b := range buckets[:len(buckets)-1] {
		if b.Count >= rank && b.Count > below.Count {
			return below.Bound + (b.Bound-below.Bound)*(rank-below.Count)/(b.Count-below.Count)
		}
		below = b
	}
	return below.Bound
}
