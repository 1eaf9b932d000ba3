package main

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

const (
	monthly    = "rate: 1000000/month, key: caller"
	threePlans = ", plan: caller, plans: {free: {rate: 900000/month}, pro: {rate: 950000/month}, business: {rate: 990000/month}}"
	// planCost is the most that plans may multiply the cost of a decision by.
	planCost = 1.1
)

// planRows time a monthly quota whose keys are on three plans, beside the same quota with none.
func planRows() []row {
	const instance = monthly + ", scope: instance"
	inProcess := func(keys int) []entrant {
		return []entrant{
			{"flyball", func(t *scope.T) decider { return overCustomers(embed(t, instance+threePlans), keys, true) }},
			{"no plans", func(t *scope.T) decider { return overCustomers(embed(t, instance), keys, false) }},
		}
	}
	return append(decisionRows(
		decision{name: "Plans, Check, 10,000 keys", ratio: planCost, entrants: inProcess(10_000)},
		decision{name: "Plans, Check, 1,000,000 keys", ratio: planCost, rounds: few, entrants: inProcess(1_000_000)},
	), plansOnRedis("one caller", 1), plansOnRedis("64 callers", manyCallers))
}

// customer is the request of the nth key, which is on one of the three plans or else on none.
func customer(key string, n int, planned bool) agent.Request {
	if !planned {
		return agent.Request{Key: key}
	}
	return agent.Request{Key: key, Plan: [...]string{"free", "pro", "business"}[n%3]}
}

func overCustomers(l *agent.Limiter, n int, planned bool) decider {
	var requests []agent.Request
	for i, key := range userKeys(n) {
		requests = append(requests, customer(key, i, planned))
		l.Check(requests[i])
	}
	return func() func() bool {
		i := 0
		return func() bool {
			i = (i + 7919) % n // a prime stride visits every key
			return !l.Check(requests[i]).Refused()
		}
	}
}

func plansOnRedis(name string, callers int) row {
	return row{name: "Plans, Redis, " + name, unit: "µs", ratio: planCost, setup: func(t *scope.T) []contender {
		server := testserver.StartRedis(t)
		measure := func(fields string, planned bool) func(*scope.T) float64 {
			return func(t *scope.T) float64 {
				server.Do("flushall")
				client, err := redislimit.New(context.Background(), redislimit.Config{URL: server.URL, Timeout: time.Second, Logger: slog.New(slog.DiscardHandler)})
				t.Must(err)
				t.Cleanup(func() { _ = client.Close() })
				l := startAgent(t, agent.Config{Policies: policies(t, 1, fields+", scope: redis"), Redis: client}).Limiter("p0")
				allow := func(key string) bool { return !l.Check(customer(key, int(key[len(key)-1]), planned)).Refused() }
				decisions, refused := saturate(allow, callers, redisRunTime/2, func(i int64) string { return strconv.FormatInt(i%manyKeys, 10) })
				if fallbacks := l.Stats().Fallbacks; refused > 0 || fallbacks > 0 {
					t.Fatalf("%v were refused, and the fallback decided %d", refused, fallbacks)
				}
				return float64((redisRunTime / 2).Microseconds()) / decisions
			}
		}
		return []contender{{"flyball", measure(monthly+threePlans, true)}, {"no plans", measure(monthly, false)}}
	}}
}
