package redisstore

import (
	"slices"
	"testing"

	"github.com/flyball/flyball/internal/rate"
)

// An algorithm that this store does not list would silently be enforced as a token bucket.
func TestEveryAlgorithmHasANumberOfItsOwn(t *testing.T) {
	for _, algorithm := range rate.Algorithms() {
		number := slices.Index(algorithms(), algorithm)
		if number < 0 || number == calendarKind {
			t.Errorf("%s has the number %d: give it one here and in allowance.lua", algorithm, number)
		}
	}
}
