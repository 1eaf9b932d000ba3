package quantile

import (
	"math"
	"testing"
)

func TestOf(t *testing.T) {
	buckets := []Bucket{{1, 0}, {2, 50}, {4, 90}, {math.Inf(1), 100}}
	for q, want := range map[float64]float64{0: 1, 0.25: 1.5, 0.5: 2, 0.7: 3, 0.99: 4} {
		if got := Of(q, buckets); got != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
	for _, empty := range [][]Bucket{nil, {{1, 0}, {math.Inf(1), 0}}} {
		if got := Of(0.99, empty); !math.IsNaN(got) {
			t.Errorf("%v gives %v, want NaN", empty, got)
		}
	}
}
