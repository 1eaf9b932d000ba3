package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

const (
	// redisRunTime is for the rows that need longer than a turn, as a p99 does.
	redisRunTime = time.Second
	// manyKeys are used in turn, so that none is hot at any rate measured.
	manyKeys = 10_000
)

// quota is a token bucket for each key.
type quota struct{ perMinute, burst int }

// redisEntrant starts a limiter on an empty Redis.
type redisEntrant struct {
	name  string
	start func(t *scope.T, server *testserver.Redis, q quota) (allow func(key string) bool)
}

func redisRows() []row {
	var (
		endless    = quota{perMinute: 60_000, burst: 1_000_000_000}
		overloaded = quota{perMinute: 60_000, burst: 1000}
		small      = quota{perMinute: 100, burst: 100}
		hot        = func(int64) string { return "hot" }
		fresh      = func(i int64) string { return strconv.FormatInt(i, 10) }
		many       = func(i int64) string { return fresh(i % manyKeys) }
	)
	throughput := func(name string, ratio float64, q quota, callers int, key func(int64) string) row {
		return throughputRow("Redis, "+name, "decisions/s", ratio, onRedis(func(t *scope.T, server *testserver.Redis, e redisEntrant) float64 {
			allow := e.start(t, server, q)
			if q == overloaded {
				for spent := 0; spent < 10*q.burst && allow(key(0)); {
					spent++
				}
			}
			decisions, refused := saturate(allow, callers, turn, key)
			if (refused > 0) != (q == overloaded) {
				t.Fatalf("%v of %v were refused", refused, decisions)
			}
			return decisions / turn.Seconds()
		}))
	}
	calls := func(name string, q quota) row {
		return row{name: "Redis, calls for 100 decisions, " + name, unit: "calls", bound: 1, rounds: once,
			setup: onRedis(func(t *scope.T, server *testserver.Redis, e redisEntrant) float64 {
				decisions, _ := saturate(e.start(t, server, q), manyCallers, redisRunTime/2, hot)
				return 100 * scriptCalls(server) / decisions
			})}
	}
	rows := []row{
		throughput("hot key, 64 callers", 50, endless, manyCallers, hot),
		throughput("hot key over its limit, 64 callers", 50, overloaded, manyCallers, hot),
		calls("hot key", endless),
		throughput("new key each call, 64 callers", 3, small, manyCallers, fresh),
		throughput("new key each call, one caller", 1, small, 1, fresh),
		{name: "Redis frozen, longest wait", unit: "ms", bound: 50, rounds: few, setup: func(*scope.T) []contender {
			return []contender{{"flyball", func(t *scope.T) float64 { return longestFrozenWait(t, small, fresh) }}}
		}},
	}
	return slices.Concat(rows,
		latencyRows("Redis latency, 1,000/s on one key", 1000, quota{perMinute: 120_000, burst: 2000}, hot),
		latencyRows("Redis latency, 1,000/s on many keys", 1000, small, many))
}

func onRedis(measure func(*scope.T, *testserver.Redis, redisEntrant) float64) func(*scope.T) []contender {
	return func(t *scope.T) (all []contender) {
		server := testserver.StartRedis(t)
		for _, e := range []redisEntrant{{"flyball", flyballOnRedis}, {"redis_rate", redisRate}} {
			all = append(all, contender{e.name, func(t *scope.T) float64 {
				server.Do("flushall")
				server.Do("config", "resetstat")
				return measure(t, server, e)
			}})
		}
		return all
	}
}

// flyballOnRedis fails if the fallback made any decision, which would pass for speed.
func flyballOnRedis(t *scope.T, server *testserver.Redis, q quota) func(string) bool {
	l := redisLimiter(t, redislimit.Config{URL: server.URL, Timeout: time.Second}, q)
	t.Cleanup(func() {
		if n := l.Stats().Fallbacks; n > 0 {
			t.Errorf("the fallback made %d decisions", n)
		}
	})
	return l.AllowKey
}

func redisLimiter(t *scope.T, cfg redislimit.Config, q quota) *agent.Limiter {
	cfg.Logger = slog.New(slog.DiscardHandler)
	client, err := redislimit.New(context.Background(), cfg)
	t.Must(err)
	t.Cleanup(func() { _ = client.Close() })
	fields := fmt.Sprintf("rate: %d/m, burst: %d, key: caller, scope: redis", q.perMinute, q.burst)
	return startAgent(t, agent.Config{Policies: policies(t, 1, fields), Redis: client}).Limiter("p0")
}

func redisRate(t *scope.T, server *testserver.Redis, q quota) func(string) bool {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: manyCallers})
	t.Cleanup(func() { _ = client.Close() })
	fillPool(t, client)
	limiter, limit := redis_rate.NewLimiter(client), redis_rate.Limit{Rate: q.perMinute, Burst: q.burst, Period: time.Minute}
	allow := func(key string) bool {
		result, err := limiter.Allow(context.Background(), key, limit)
		return err == nil && result.Allowed > 0
	}
	allow("warm-up") // connects and loads the script, as redislimit.New does
	return allow
}

// fillPool opens every connection, or a short turn would mostly measure dialling.
func fillPool(t *scope.T, client *redis.Client) {
	for range manyCallers {
		conn := client.Conn()
		defer conn.Close() // back to the pool, once all are open
		t.Must(conn.Ping(context.Background()).Err())
	}
}

// scriptCalls is by Redis's own count.
func scriptCalls(server *testserver.Redis) (total float64) {
	for _, command := range []string{"eval", "evalsha"} {
		var calls float64
		_, _ = fmt.Sscanf(server.Info("cmdstat_"+command), "calls=%f", &calls) // absent if there were none
		total += calls
	}
	return total
}

// pace makes requests at a steady rate, whatever the answers take, and returns each one's milliseconds.
func pace(rate int, request func(i int64)) []float64 {
	took := make([]float64, rate*int(redisRunTime/time.Second))
	var running sync.WaitGroup
	start := time.Now()
	for i := range took {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(rate))))
		running.Go(func() {
			began := time.Now()
			request(int64(i))
			took[i] = time.Since(began).Seconds() * 1000
		})
	}
	running.Wait()
	return took
}

// latencyRows reads three figures from each run. The first row to need a run makes it.
func latencyRows(name string, rate int, q quota, key func(int64) string) []row {
	runs := map[string][][3]float64{}
	figure := func(which int) func(*scope.T) []contender {
		rounds := map[string]int{}
		return onRedis(func(t *scope.T, server *testserver.Redis, e redisEntrant) float64 {
			if rounds[e.name]++; len(runs[e.name]) < rounds[e.name] {
				allow, cpu, sum := e.start(t, server, q), redisCPU(server), 0.0
				took := pace(rate, func(i int64) { allow(key(i)) })
				for _, ms := range took {
					sum += ms
				}
				busy := 100 * (redisCPU(server) - cpu) / redisRunTime.Seconds()
				runs[e.name] = append(runs[e.name], [3]float64{sum / float64(len(took)), quantile(0.99, took), busy})
			}
			return runs[e.name][rounds[e.name]-1][which]
		})
	}
	return []row{
		{name: name + ", mean", unit: "ms", ratio: 1, bound: 0.5, setup: figure(0)},
		{name: name + ", p99", unit: "ms", setup: figure(1)},
		{name: name + ", Redis's CPU", unit: "% of a core", setup: figure(2)},
	}
}

func redisCPU(server *testserver.Redis) (seconds float64) {
	for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
		part, _ := strconv.ParseFloat(server.Info(field), 64)
		seconds += part
	}
	return seconds
}

// longestFrozenWait stops Redis in the middle of 5,000 requests a second, under the default timeout.
func longestFrozenWait(t *scope.T, q quota, key func(int64) string) float64 {
	server := testserver.StartRedis(t)
	l := redisLimiter(t, redislimit.Config{URL: server.URL}, q)
	time.AfterFunc(redisRunTime/4, server.Freeze)
	took := pace(5000, func(i int64) { l.AllowKey(key(i)) })
	if l.Stats().Fallbacks == 0 {
		t.Fatalf("Redis went on answering")
	}
	return slices.Max(took)
}
