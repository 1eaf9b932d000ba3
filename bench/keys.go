package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	"golang.org/x/time/rate"

	"github.com/flyball/flyball/bench/internal/scope"
)

// keyLimiter starts something that has a limit for each key.
type keyLimiter struct {
	name  string
	start func(*scope.T, limit) (allow func(key string) bool)
}

// keyRows time AllowKey in each state that a key can be in.
func keyRows() (rows []row) {
	const target = 0.5
	// A busy key never uses this up, and never has it all back.
	busy := limit{100_000, 24 * time.Hour}
	for _, n := range []int{1000, 10_000, 1_000_000} {
		name, rounds := "AllowKey, "+count(n, "key", "keys"), few
		all := []keyLimiter{flyballKeys("token_bucket"), {"sethvargo/go-limiter", goLimiter}}
		if n < 1_000_000 { // there the slower peers would take a minute to fill
			all, rounds = append(all, keyLimiter{"x/time/rate in a sync.Map", ratePerKey}, keyLimiter{"throttled", throttledLimiter}), nil
		}
		// An idle key earns a request in 10 ns for each key that there is, so before its turn comes again.
		idle := limit{100_000_000 / n, time.Second}
		rows = append(rows, decisionRows(
			decision{name: name + ", idle", ratio: target, rounds: rounds, entrants: overKeys(n, idle, all...)},
			decision{name: name + ", busy", ratio: target, rounds: rounds, twoCores: n == 10_000, entrants: overKeys(n, busy, all...)},
			decision{name: name + ", over their limit", ratio: target, rounds: rounds, refused: true, entrants: overKeys(n, limit{1, time.Hour}, all...)},
		)...)
		rows = append(rows, row{name: name + ", new", unit: "ns", ratio: target, rounds: rounds, setup: filling(n, all...)})
	}
	window := keyLimiter{"sethvargo/go-limiter", goLimiter}
	return append(rows, decisionRows(
		decision{name: "AllowKey, 10,000 keys, fixed window", ratio: 1, entrants: overKeys(10_000, busy, flyballKeys("fixed_window"), window)},
		decision{name: "AllowKey, 10,000 keys, sliding window (the peer's is fixed)", ratio: 1, entrants: overKeys(10_000, busy, flyballKeys("sliding_window"), window)},
	)...)
}

// overKeys asks about each of n keys once, and then about them in turn.
func overKeys(n int, l limit, limiters ...keyLimiter) (all []entrant) {
	for _, k := range limiters {
		all = append(all, entrant{k.name, func(t *scope.T) decider {
			keys, allow := userKeys(n), k.start(t, l)
			for _, key := range keys {
				allow(key)
			}
			var callers atomic.Int64
			return func() func() bool {
				// A prime stride visits every key, in an order unlike that in which they were stored.
				i, stride := int(callers.Add(1))*4999%n, 7919%n
				return func() bool {
					if i += stride; i >= n {
						i -= n
					}
					return allow(keys[i])
				}
			}
		}})
	}
	return all
}

// filling times the first request of each of n keys, on one empty limiter after another.
func filling(n int, limiters ...keyLimiter) func(*scope.T) []contender {
	return func(*scope.T) (all []contender) {
		keys := userKeys(n)
		for _, k := range limiters {
			all = append(all, contender{k.name, func(t *scope.T) float64 {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
				var took time.Duration
				var made int
				for ; took < decisionTurn; made += n {
					t.Run(func(t *scope.T) { took += fill(t, k.start(t, limit{100, time.Hour}), keys) })
				}
				return float64(took) / float64(made)
			}})
		}
		return all
	}
}

func fill(t *scope.T, allow func(string) bool, keys []string) time.Duration {
	began := time.Now()
	for _, key := range keys {
		if !allow(key) {
			t.Fatalf("%s was refused", key)
		}
	}
	return time.Since(began)
}

func flyballKeys(algorithm string) keyLimiter {
	return keyLimiter{"flyball", func(t *scope.T, l limit) func(string) bool {
		return embed(t, l.fields(algorithm)+", key: caller, scope: instance").AllowKey
	}}
}

func goLimiter(t *scope.T, l limit) func(string) bool {
	ctx := context.Background()
	store, err := memorystore.New(&memorystore.Config{Tokens: uint64(l.count), Interval: l.period})
	t.Must(err)
	t.Cleanup(func() { _ = store.Close(ctx) })
	return func(key string) bool {
		_, _, _, ok, _ := store.Take(ctx, key)
		return ok
	}
}

// ratePerKey is what services write for themselves. It never frees a key.
func ratePerKey(_ *scope.T, l limit) func(string) bool {
	var limiters sync.Map
	return func(key string) bool {
		found, ok := limiters.Load(key)
		if !ok {
			found, _ = limiters.LoadOrStore(key, rate.NewLimiter(rate.Limit(l.perSecond()), l.count))
		}
		return found.(*rate.Limiter).Allow()
	}
}

func throttledLimiter(t *scope.T, l limit) func(string) bool {
	store, err := memstore.NewCtx(0)
	t.Must(err)
	gcra, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerDuration(l.count, l.period), MaxBurst: l.count - 1})
	t.Must(err)
	gcra.SetMaxCASAttemptsLimit(1000) // two cores can meet at a key
	return func(key string) bool {
		limited, _, err := gcra.RateLimitCtx(context.Background(), key, 1)
		return !limited && err == nil
	}
}
