package limiter_test

import (
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

func algorithms() []limiter.Algorithm {
	return []limiter.Algorithm{limiter.TokenBucket, limiter.LeakyBucket, limiter.FixedWindow, limiter.SlidingWindow}
}

// quota is count in each period, with a burst of the same.
func quota(a limiter.Algorithm, count float64, period time.Duration) limiter.Rule {
	return limiter.Rule{Algorithm: a, Rate: count / period.Seconds(), Burst: count, Window: period}
}

func bucket(rate, burst float64) limiter.Params {
	return limiter.Params{Rule: limiter.Rule{Rate: rate, Burst: burst}}
}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustNew(t fataler, p limiter.Params) *limiter.Limiter {
	t.Helper()
	l, err := limiter.New(p, 0)
	if err != nil {
		t.Fatalf("New: %v", err)
	}
	return l
}

func mustSwap(t fataler, l *limiter.Limiter, p limiter.Params, now time.Duration) {
	t.Helper()
	if err := l.Swap(p, now); err != nil {
		t.Fatalf("Swap: %v", err)
	}
}

// allow is what an agent does.
func allow(l *limiter.Limiter, now time.Duration) bool { return l.Spend() || l.Allow(now) }

// admitted tries a key n times at one instant, willing to wait its turn in a leaky bucket.
func admitted(l *limiter.Limiter, key string, n int, now time.Duration) (count int) {
	for range n {
		if !l.Check(limiter.Request{Key: key, MaxWait: limiter.Forever}, now).Refused() {
			count++
		}
	}
	return count
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
