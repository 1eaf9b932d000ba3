package main

import (
	"strconv"
	"time"

	"github.com/failsafe-go/failsafe-go/ratelimiter"
	juju "github.com/juju/ratelimit"
	"golang.org/x/time/rate"

	"github.com/flyball/flyball/bench/internal/scope"
)

// quietLimiters are called in turn, so that no one of them is hot enough for flyball's batches.
const quietLimiters = 100

// allowRows time Allow through the agent's public API, with its metrics registered.
func allowRows() []row {
	const bucket, fixed, sliding = "token_bucket", "fixed_window", "sliding_window"
	return decisionRows(
		decision{name: "Allow, token bucket", ratio: 1, entrants: allowEntrants(quietLimiters, ampleLimit, bucket)},
		decision{name: "Allow, fixed window", ratio: 1, entrants: allowEntrants(quietLimiters, ampleLimit, fixed)},
		decision{name: "Allow, sliding window (the peer's is fixed)", entrants: allowEntrants(quietLimiters, ampleLimit, sliding)},
		decision{name: "Allow, in a tight loop", ratio: 0.5, twoCores: true, entrants: allowEntrants(1, ampleLimit, bucket)},
		decision{name: "Allow, over the limit", ratio: 1, refused: true, entrants: allowEntrants(1, limit{1, time.Hour}, bucket)},
	)
}

// allowEntrants each call n limiters in turn. No peer has a sliding window.
func allowEntrants(n int, l limit, algorithm string) []entrant {
	inTurn := func(newLimiter func(i int) func() bool) decider {
		allows := make([]func() bool, n)
		for i := range allows {
			allows[i] = newLimiter(i)
			allows[i]() // empties a bucket of one
		}
		if n == 1 {
			return shared(allows[0])
		}
		return func() func() bool {
			i := 0
			return func() bool {
				if i++; i == n {
					i = 0
				}
				return allows[i]()
			}
		}
	}
	peer := func(name string, newLimiter func(int) func() bool) entrant {
		return entrant{name, func(*scope.T) decider { return inTurn(newLimiter) }}
	}
	ours := entrant{"flyball", func(t *scope.T) decider {
		a := agentWith(t, n, l.fields(algorithm))
		return inTurn(func(i int) func() bool { return a.Limiter("p" + strconv.Itoa(i)).Allow })
	}}
	if algorithm != "token_bucket" {
		return []entrant{ours, peer("failsafe-go", func(int) func() bool {
			return ratelimiter.NewBursty[any](uint(l.count), l.period).TryAcquirePermit
		})}
	}
	return []entrant{
		ours,
		peer("juju", func(int) func() bool {
			bucket := juju.NewBucketWithRate(l.perSecond(), int64(l.count))
			return func() bool { return bucket.TakeAvailable(1) == 1 }
		}),
		peer("x/time/rate", func(int) func() bool { return rate.NewLimiter(rate.Limit(l.perSecond()), l.count).Allow }),
	}
}
