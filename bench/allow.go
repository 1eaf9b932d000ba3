package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go/ratelimiter"
	juju "github.com/juju/ratelimit"
	"github.com/sethvargo/go-limiter/memorystore"
	"golang.org/x/time/rate"

	"github.com/flyball/flyball/bench/internal/scope"
)

// allowRows time Allow and AllowKey through the agent's public API, with its metrics registered.
func allowRows() []row {
	const keyed, keyedWindow = perKey + ", key: caller", "rate: 1000000/h, scope: instance, key: caller, algorithm: "
	smooth := entrant{"failsafe-go smooth", func(*scope.T) decider {
		return shared(ratelimiter.NewSmooth[any](ample, time.Second).TryAcquirePermit)
	}}
	return decisionRows(
		decision{name: "Allow, admitted", ratio: 0.5, twoCores: true, entrants: allowEntrants(ample, time.Second, "token_bucket")},
		decision{name: "Allow, refused", ratio: 1, twoCores: true, refused: true, entrants: allowEntrants(1, time.Hour, "token_bucket")},
		decision{name: "Allow, leaky bucket", entrants: []entrant{allowEntrants(ample, time.Second, "leaky_bucket")[0], smooth}},
		decision{name: "Allow, fixed window", entrants: allowEntrants(ample, time.Second, "fixed_window")[:2]},
		decision{name: "Allow, sliding window", entrants: allowEntrants(ample, time.Second, "sliding_window")[:2]},
		decision{name: "AllowKey, 10,000 keys", ratio: 0.5, twoCores: true, entrants: keyEntrants(10_000, keyed)},
		decision{name: "AllowKey, 1,000,000 keys", ratio: 0.667, twoCores: true, entrants: keyEntrants(1_000_000, keyed)},
		decision{name: "AllowKey, fixed window, 10,000 keys", entrants: keyEntrants(10_000, keyedWindow+"fixed_window")},
		decision{name: "AllowKey, sliding window, 10,000 keys", entrants: keyEntrants(10_000, keyedWindow+"sliding_window")},
	)
}

// allowEntrants has the peer that is a fixed window first, and then the token buckets.
func allowEntrants(count int, period time.Duration, algorithm string) []entrant {
	perSecond := float64(count) / period.Seconds()
	used := func(allow func() bool) decider {
		allow() // empties a bucket of one
		return shared(allow)
	}
	return []entrant{
		{"flyball", func(t *scope.T) decider {
			return used(embed(t, fmt.Sprintf("rate: %d/%.0fs, algorithm: %s", count, period.Seconds(), algorithm)).Allow)
		}},
		{"failsafe-go", func(*scope.T) decider { return used(ratelimiter.NewBursty[any](uint(count), period).TryAcquirePermit) }},
		{"juju", func(*scope.T) decider {
			bucket := juju.NewBucketWithRate(perSecond, int64(count))
			return used(func() bool { return bucket.TakeAvailable(1) == 1 })
		}},
		{"x/time/rate", func(*scope.T) decider { return used(rate.NewLimiter(rate.Limit(perSecond), count).Allow) }},
	}
}

func keyEntrants(n int, fields string) []entrant {
	over := func(allow func(string) bool) decider {
		keys := userKeys(n)
		for _, key := range keys {
			allow(key)
		}
		var callers atomic.Int64
		return func() func() bool {
			// A prime stride visits every key, in an order unlike that in which they were stored.
			i := int(callers.Add(1)) * 4999 % len(keys)
			return func() bool {
				i += 7919
				if i >= len(keys) {
					i -= len(keys)
				}
				return allow(keys[i])
			}
		}
	}
	return []entrant{
		{"flyball", func(t *scope.T) decider { return over(embed(t, fields).AllowKey) }},
		{"sethvargo/go-limiter", func(t *scope.T) decider { return over(goLimiter(t)) }},
	}
}

func goLimiter(t *scope.T) func(string) bool {
	ctx := context.Background()
	store, err := memorystore.New(&memorystore.Config{Tokens: perKeyBurst, Interval: time.Hour})
	t.Must(err)
	t.Cleanup(func() { _ = store.Close(ctx) })
	return func(key string) bool {
		_, _, _, ok, _ := store.Take(ctx, key)
		return ok
	}
}
