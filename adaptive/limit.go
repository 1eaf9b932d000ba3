package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	// Grace is how long a limit is held once its signals, or the controller, have gone missing.
	Grace = 2 * time.Minute
	// easeTime is how long the limit then takes to get back to where it started.
	easeTime = 2 * time.Minute
)

// limit is a setting's rate, or infinity if none applies. So the lowest of several limits is the
// tightest, and having none needs no case of its own.
func limit(s *wire.Setting) float64 {
	if !s.HasRate() {
		return math.Inf(1)
	}
	return s.Rate
}

func setLimit(s *wire.Setting, limit float64) {
	if math.IsInf(limit, 1) {
		limit = 0
	}
	s.SetRate(limit)
}

// startLimit is a policy's limit before any decision.
func startLimit(p *policy.Policy) float64 {
	start := wire.Start(*p)
	return limit(&start)
}

// ease goes a part of the way, from 0 to 1, between two limits. On the way to no limit it is the
// gap between requests that shrinks evenly, so half way there the rate has doubled.
func ease(from, to, part float64) float64 {
	switch {
	case part >= 1:
		return to
	case math.IsInf(to, 1):
		return min(from/(1-part), limiter.MaxAmount)
	}
	return from + (to-from)*part
}
