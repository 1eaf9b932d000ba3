//go:build !race

// Reaching the limit takes prompt round trips, so `make test` runs this with the live tests: alone, and at full speed.

package redisstore

import "testing"

func TestLiveFleetAdmitsTheWholeLimit(t *testing.T) {
	eachFleet(t, func(t *testing.T, run func() float64) {
		// A stall at either end of a run loses tokens, so the floor gets several tries. The ceiling gets one.
		for range 5 {
			if run() >= 0.99 {
				return
			}
		}
		t.Error("under 99% of the limit was admitted")
	})
}
