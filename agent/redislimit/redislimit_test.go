package redislimit_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

func TestASmallQuotaIsExactAcrossAgents(t *testing.T) {
	url := testserver.StartRedis(t).URL
	for _, algorithm := range []string{"token_bucket, burst: 25", "fixed_window", "sliding_window", "fixed_window, shards: 4"} {
		name := strings.NewReplacer(",", "", " ", "", ":", "").Replace(algorithm)
		p := "name: " + name + ", key: caller, rate: 25/365d, algorithm: " + algorithm
		fleet := []member{join(t, url, p), join(t, url, p), join(t, url, p)}
		var passed atomic.Int64
		var callers sync.WaitGroup
		for i := range 200 {
			callers.Go(func() {
				if fleet[i%len(fleet)].Limiter(name).AllowKey("ann") {
					passed.Add(1)
				}
			})
		}
		callers.Wait()
		expect(t, algorithm, passed.Load(), 25)
		expect(t, "another key", fleet[0].Limiter(name).AllowKey("bob"), true)
	}
}

func TestVerdictsAndHeadersTellOfTheWholeFleet(t *testing.T) {
	url, p := testserver.StartRedis(t).URL, "name: p, rate: 10/h, burst: 10"
	a, b := join(t, url, p).Limiter("p"), join(t, url, p).Limiter("p")
	a.Check(agent.Request{Cost: 7})
	v := b.Check(agent.Request{Cost: 2})
	expect(t, "remaining", int(v.Remaining), 1)
	expect(t, "reset", v.Reset.Round(time.Minute), 54*time.Minute)
	for range 2 { // from Redis, and then from memory
		v = a.Check(agent.Request{Cost: 3})
		expect(t, "retry after", v.Wait.Round(time.Minute), 12*time.Minute)
	}
	header := http.Header{}
	httplimit.SetHeaders(header, a, agent.Request{}, v)
	expect(t, "policy header", header.Get("RateLimit-Policy"), `"p";q=10;w=3600`)
	expect(t, "a cost above the burst", a.Check(agent.Request{Cost: 11}).Reason, agent.BadCost)
}

func TestARefusalInAGroupChargesNothing(t *testing.T) {
	m := join(t, testserver.StartRedis(t).URL, "name: group, rate: 10/h, burst: 10", "name: route, rate: 3/h, burst: 3")
	group, route := agent.Claim{Limiter: m.Limiter("group")}, agent.Claim{Limiter: m.Limiter("route")}
	expect(t, "on the route", admitted(5, func() bool { _, ok := agent.CheckAll(group, route); return ok }), 3)
	_, err := agent.AcquireAll(t.Context(), group, route)
	expect(t, "AcquireAll is refused", errors.Is(err, agent.ErrRefused), true)
	expect(t, "on a sibling", admitted(10, group.Limiter.Allow), 7)
}

func TestSettleReachesOtherAgents(t *testing.T) {
	url, p := testserver.StartRedis(t).URL, "name: p, rate: 100/d, burst: 100"
	a, b := join(t, url, p).Limiter("p"), join(t, url, p).Limiter("p")
	left := func(want int) func() bool {
		return func() bool { return int(b.Check(agent.Request{Cost: 100}).Remaining) == want }
	}
	permit, err := a.Acquire(t.Context(), agent.Request{Cost: 10})
	expect(t, "error", err, nil)
	permit.Settle(60)
	testserver.Eventually(t, "the higher cost", left(40))
	permit.Settle(5)
	testserver.Eventually(t, "the lower cost", left(95))
}

func TestExceptionsAndShadow(t *testing.T) {
	url := testserver.StartRedis(t).URL
	policies := []string{
		"name: p, rate: 1/h, key: caller, exceptions: [{key: gold, rate: 4/h, burst: 4}, {key: ops, exempt: true}, {key: bad, block: true}]",
		"name: trial, rate: 1/h, mode: shadow",
	}
	a, b := join(t, url, policies...), join(t, url, policies...)
	for key, want := range map[string]int{"plain": 1, "gold": 4, "ops": 6, "bad": 0} {
		got := admitted(3, func() bool { return a.Limiter("p").AllowKey(key) }) + admitted(3, func() bool { return b.Limiter("p").AllowKey(key) })
		expect(t, key, got, want)
	}
	expect(t, "admitted in shadow", admitted(5, a.Limiter("trial").Allow)+admitted(5, b.Limiter("trial").Allow), 10)
	expect(t, "shadowed", a.metric(t, "flyball_requests_shadowed_total")+b.metric(t, "flyball_requests_shadowed_total"), 9)
	expect(t, "offered cost, which drives an adaptive rate", b.Limiter("trial").Stats().Cost[agent.OverRate], 5)
}

func TestARequestRefusedASlotIsNotCharged(t *testing.T) {
	l := join(t, testserver.StartRedis(t).URL, "name: p, rate: 100/d, burst: 100, concurrency: 25").Limiter("p")
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() { _, _ = l.Acquire(t.Context(), agent.Request{}) })
	}
	callers.Wait()
	expect(t, "in flight", l.Stats().InFlight, 25)
	testserver.Eventually(t, "the refunds", func() bool { return int(l.Check(agent.Request{Cost: 100}).Remaining) == 75 })
}

func TestWaitingRequestsAreServedAtTheFleetsRate(t *testing.T) {
	url := testserver.StartRedis(t).URL
	for name, rest := range map[string]string{
		"queue": "burst: 1, queue: {size: 100, timeout: 1m}",
		"gated": "burst: 30, concurrency: 1, queue: {size: 100, timeout: 1m}, adapt: {queue: 10}",
		"leaky": "burst: 100, algorithm: leaky_bucket",
	} {
		p := "name: " + name + ", rate: 100/s, " + rest
		fleet := []member{join(t, url, p), join(t, url, p)}
		start := time.Now()
		var callers sync.WaitGroup
		for i := range 30 {
			callers.Go(func() {
				permit, err := fleet[i%2].Limiter(name).Acquire(t.Context(), agent.Request{Priority: agent.Priority(i / 28)})
				if permit.Done(); err != nil && name != "gated" || err != nil && !errors.Is(err, agent.ErrRefused) {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
		callers.Wait()
		if took := time.Since(start); name != "gated" && took < 290*time.Millisecond {
			t.Errorf("%s: 30 requests at 100/s took only %v", name, took)
		}
		expect(t, name+": queued", fleet[0].Limiter(name).Stats().Queued, 0)
	}
}

func TestWorkersShareAnUpstreamQuota(t *testing.T) {
	var received atomic.Int64
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	defer upstream.Close()
	url := testserver.StartRedis(t).URL
	for range 3 {
		l := join(t, url, "name: api, rate: 7/h, burst: 7, key: caller").Limiter("api")
		client := http.Client{Transport: &httplimit.Transport{Limiter: l}}
		for range 5 {
			if response, err := client.Get(upstream.URL); err == nil {
				response.Body.Close()
			} else if !errors.Is(err, agent.ErrRefused) {
				t.Fatal(err)
			}
		}
	}
	expect(t, "requests sent", received.Load(), 7)
}

func TestAnAgentWithNoRedisFallsBackAndSaysSo(t *testing.T) {
	var log testkit.Log
	m := joinWith(t, redislimit.Config{}, agent.Config{Logger: slog.New(slog.NewTextHandler(&log, nil)), Policies: parse(t,
		"name: share, rate: 3/h, burst: 3", "name: admit, rate: 3/h, fallback: admit", "name: refuse, rate: 3/h, fallback: refuse")})
	for name, want := range map[string]int{"share": 3, "admit": 10, "refuse": 0} {
		expect(t, name, admitted(10, m.Limiter(name).Allow), want)
	}
	expect(t, "reason", m.Limiter("refuse").Check(agent.Request{}).Reason, agent.Unavailable)
	expect(t, "fallback decisions", m.metric(t, "flyball_fallback_decisions_total"), 31)
	expect(t, "errors logged", strings.Count(log.String(), "level=ERROR"), 3)
}

func TestAnOutageShowsInTheMetrics(t *testing.T) {
	server := testserver.StartRedis(t)
	m := join(t, server.URL, "name: p, rate: 5/h, burst: 5")
	// Until it has counted its fleet, an agent falls back to a guessed share. A second count follows the first's answer.
	l, calls := m.Limiter("p"), m.metric(t, "flyball_redis_calls_total")
	testserver.Eventually(t, "a headcount", func() bool { return m.metric(t, "flyball_redis_calls_total") >= calls+2 })
	expect(t, "before", admitted(3, l.Allow), 3)
	expect(t, "up", m.metric(t, "flyball_redis_up"), 1)
	server.Stop()
	expect(t, "what was left", admitted(10, l.Allow), 2)
	expect(t, "up", m.metric(t, "flyball_redis_up"), 0)
	expect(t, "failures", m.metric(t, "flyball_redis_failures_total"), 1)
	server.Restart()
	testserver.Eventually(t, "recovery", func() bool { return m.metric(t, "flyball_redis_up") == 1 })
}

func TestCheckAllAsksRedisAboutItsClaimsTogether(t *testing.T) {
	server := testserver.StartRedis(t)
	m := join(t, server.URL, "name: p, rate: 1/h, key: caller")
	claims := make([]agent.Claim, 100)
	for i := range claims {
		claims[i] = agent.Claim{Limiter: m.Limiter("p"), Request: agent.Request{Key: strconv.Itoa(i)}}
	}
	server.Do("client", "pause", 500, "write") // so that the claims gather behind the first
	_, ok := agent.CheckAll(claims...)
	expect(t, "admitted", ok, true)
	if calls := m.metric(t, "flyball_redis_calls_total"); calls > 50 {
		t.Errorf("%v round trips for %d claims", calls, len(claims))
	}
	verdicts, ok := agent.CheckAll(claims[0], agent.Claim{Limiter: m.Limiter("p"), Request: agent.Request{Key: "new"}})
	expect(t, "admitted again", ok, false)
	expect(t, "verdicts", [2]bool{verdicts[0].Refused(), verdicts[1].Refused()}, [2]bool{true, false})
}
