package rivals

import (
	"math"
	"slices"
)

func clamp(x, lowest, highest float64) float64 { return min(highest, max(lowest, x)) }

// lg is the whole part of a limit's logarithm to base ten, and at least 1.
func lg(limit float64) float64 {
	digits := 1.0
	for ; limit >= 100; limit /= 10 {
		digits++
	}
	return digits
}

// ewma gives a new value the weight 2/(age+1), after a plain mean of the first ten.
type ewma struct{ age, count, value float64 }

func (e *ewma) add(x float64) float64 {
	weight := 2 / (e.age + 1)
	e.count++
	if e.count <= 10 {
		weight = 1 / e.count
	}
	e.value += weight * (x - e.value)
	return e.value
}

// percentile is by nearest rank. It sorts values, which must not be empty.
func percentile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[max(0, int(math.Ceil(q*float64(len(values))))-1)]
}

// keepLast appends a value, and drops the oldest beyond n.
func keepLast[T any](values []T, value T, n int) []T {
	return append(values[max(0, len(values)+1-n):], value)
}

// spread gives the mean, and the standard deviation over the mean.
func spread(values []float64) (mean, variation float64) {
	n, squares := float64(len(values)), 0.0
	for _, x := range values {
		mean += x / n
	}
	for _, x := range values {
		squares += (x - mean) * (x - mean)
	}
	return mean, math.Sqrt(squares/n) / mean
}

// correlation is Pearson's, or zero if either series varies by under 1%.
func correlation(xs, ys []float64) float64 {
	meanX, variationX := spread(xs)
	meanY, variationY := spread(ys)
	if variationX < 0.01 || variationY < 0.01 {
		return 0
	}
	sum := 0.0
	for i := range xs {
		sum += (xs[i] - meanX) * (ys[i] - meanY)
	}
	return sum / float64(len(xs)) / (meanX * variationX * meanY * variationY)
}
