package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go/bulkhead"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

// placeRows time a cap on each key's requests in flight, and exceptions by network.
func placeRows() []row {
	var requests []agent.Request
	for _, key := range userKeys(1000) {
		requests = append(requests, agent.Request{Key: key})
	}
	rows := decisionRows(
		decision{name: "Acquire and Done, a cap for each of 1,000 keys (the peer neither times requests nor frees keys)", entrants: []entrant{
			acquirer("concurrency: 5, key: caller, scope: instance", func(*agent.Permit) {}, requests...),
			{"a failsafe-go bulkhead for each", bulkheads},
		}},
		decision{name: "Check, among 10,000 networks", entrants: []entrant{
			{"flyball", amongNetworks(10_000)}, {"with none", amongNetworks(0)},
		}},
	)
	return append(rows,
		throughputRow("Redis, a rate and a cap for each key, 64 callers", "decisions/s", 0, placesOnRedis(manyCallers)),
		throughputRow("Redis, a rate and a cap for each key, one caller", "decisions/s", 0, placesOnRedis(1)))
}

func bulkheads(*scope.T) decider {
	var all sync.Map
	keys, i := userKeys(1000), 0
	for _, key := range keys {
		all.Store(key, bulkhead.New[any](5))
	}
	return shared(func() bool {
		i++
		found, _ := all.Load(keys[i%len(keys)])
		b := found.(bulkhead.Bulkhead[any])
		defer b.ReleasePermit()
		return b.TryAcquirePermit()
	})
}

// amongNetworks asks about clients that lie between the networks, and so go on to their keys' rates.
func amongNetworks(n int) func(*scope.T) decider {
	return func(t *scope.T) decider {
		exceptions := make([]string, n)
		for i := range exceptions {
			exceptions[i] = fmt.Sprintf("{network: 10.%d.%d.0/25, block: true}", i>>8, i&255)
		}
		l := embed(t, ampleRate+", key: caller, scope: instance, exceptions: ["+strings.Join(exceptions, ", ")+"]")
		keys, i := userKeys(1000), 0
		return shared(func() bool {
			i++
			client := netip.AddrFrom4([4]byte{10, byte(i % 39), byte(i), 200})
			return !l.Check(agent.Request{Key: keys[i%len(keys)], Client: client}).Refused()
		})
	}
}

func placesOnRedis(callers int) func(*scope.T) []contender {
	return func(t *scope.T) []contender {
		server, keys := testserver.StartRedis(t), userKeys(manyKeys)
		with := func(fields string) func(*scope.T) float64 {
			return func(t *scope.T) float64 {
				server.Do("flushall")
				client, err := redislimit.New(context.Background(), redislimit.Config{URL: server.URL, Timeout: time.Second, Logger: slog.New(slog.DiscardHandler)})
				t.Must(err)
				t.Cleanup(func() { _ = client.Close() })
				l := startAgent(t, agent.Config{Policies: policies(t, 1, "rate: 100/m, key: caller, scope: redis"+fields), Redis: client}).Limiter("p0")
				decisions, refused := saturate(func(key string) bool {
					permit, err := l.Acquire(context.Background(), agent.Request{Key: key})
					permit.Done()
					return err == nil
				}, callers, turn, func(i int64) string { return keys[i%manyKeys] })
				if fallbacks := l.Stats().Fallbacks; refused > 0 || fallbacks > 0 {
					t.Fatalf("%v were refused, and the fallback decided %d", refused, fallbacks)
				}
				return decisions / turn.Seconds()
			}
		}
		return []contender{{"flyball", with(", concurrency: 5")}, {"the rate alone", with("")}}
	}
}
