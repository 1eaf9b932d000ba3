package redisstore

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
)

func TestAHotKeyIsDecidedInProcess(t *testing.T) {
	s := open(t, Config{URL: testserver.StartRedis(t).URL})
	m := join(t, s, "p", bucket(1e6))
	expect(t, "admitted", m.admitted("k", 100_000), 100_000)
	if calls := s.Stats().Calls; calls > 1000 {
		t.Errorf("%d calls for 100,000 decisions", calls)
	}
	testserver.Eventually(t, "unused tokens to go back", func() bool { return s.remaining(t, "p", "k") == 900_000 })
}

func TestCloseGivesAdvancesBack(t *testing.T) {
	cfg := Config{URL: testserver.StartRedis(t).URL}
	s := open(t, cfg)
	join(t, s, "p", bucket(1e6)).admitted("k", 5000)
	testkit.Must(t, s.Close())
	expect(t, "remaining", open(t, cfg).remaining(t, "p", "k"), 995_000)
}

func TestARefusalIsRememberedUntilTheLimitIsRaised(t *testing.T) {
	s := open(t, Config{URL: testserver.StartRedis(t).URL})
	m := join(t, s, "p", window(limiter.FixedWindow, 2, year))
	expect(t, "admitted", m.admitted("k", 1000), 2)
	if calls := s.Stats().Calls; calls > 20 {
		t.Errorf("%d calls", calls)
	}
	m.setRule(window(limiter.FixedWindow, 100, year))
	expect(t, "after a raise", m.admitted("k", 1000), 98)
}

func TestALoweredLimitEndsTheAdvanceAtOnce(t *testing.T) {
	m := join(t, open(t, Config{URL: testserver.StartRedis(t).URL}), "p", bucket(1e6))
	m.admitted("k", 5000)
	m.setRule(bucket(3))
	expect(t, "admitted", m.admitted("k", 1000), 3)
}

func TestNoChangeGrantsAFreshAllowance(t *testing.T) {
	s := open(t, Config{URL: testserver.StartRedis(t).URL})
	m := join(t, s, "p", bucket(10))
	shared := m.Params().Shared
	local := func(p *limiter.Params) { p.Shared = nil }
	m.change(local)
	expect(t, "local", m.admitted("k", 4), 4)
	for i, change := range []func(*limiter.Params){
		func(p *limiter.Params) { p.Shared = shared },
		func(p *limiter.Params) { p.Rule = bucket(50) },
		func(p *limiter.Params) { p.Rule = window(limiter.SlidingWindow, 20, year) },
		func(p *limiter.Params) { p.Rule.Algorithm = limiter.FixedWindow },
		local,
	} {
		expect(t, fmt.Sprint("after change ", i), m.change(change).admitted("k", 1), 1)
	}
	expect(t, "the rest", m.admitted("k", 100), 1)

	sharded := join(t, s, "q", bucket(40))
	sharded.admitted("k", 40)
	sharded.change(func(p *limiter.Params) { p.Shared.Shards = 4 })
	expect(t, "with more shards", sharded.admitted("k", 100), 0)
	expect(t, "an unused key", sharded.admitted("other", 25), 25)
	expect(t, "remaining over all shards", int(sharded.Check(limiter.Request{Key: "other"}, wallClock()).Remaining), 14)
}

func TestAShareOfAFleetBecomesTheSamePartOfTheWhole(t *testing.T) {
	m := join(t, open(t, Config{URL: testserver.StartRedis(t).URL}), "p", bucket(1))
	shared := m.Params().Shared
	m.change(func(p *limiter.Params) { *p = limiter.Params{Rule: window(limiter.FixedWindow, 10, year)} })
	m.admitted("", 7)
	m.change(func(p *limiter.Params) { p.Rule, p.Shared = window(limiter.FixedWindow, 100, year), shared })
	expect(t, "in Redis", m.admitted("", 10), 10)
	m.change(func(p *limiter.Params) { p.Rule, p.Shared = window(limiter.FixedWindow, 10, year), nil })
	expect(t, "as a share again", m.admitted("", 10), 2)
}

func TestAgentsThatDisagreeResetNothing(t *testing.T) {
	s := open(t, Config{URL: testserver.StartRedis(t).URL})
	for i, other := range []limiter.Rule{bucket(90), window(limiter.FixedWindow, 20, year), window(limiter.SlidingWindow, 30, 2*year)} {
		a, b, total := join(t, s, strconv.Itoa(i), bucket(20)), join(t, s, strconv.Itoa(i), other), 0
		for range 100 {
			total += a.admitted("k", 1) + b.admitted("k", 1)
		}
		expect(t, fmt.Sprintf("beside %+v", other), total, 20)
	}
}

func TestHigherPrioritiesKeepTheirReserve(t *testing.T) {
	m := join(t, open(t, Config{URL: testserver.StartRedis(t).URL}), "p", bucket(1000))
	m.change(func(p *limiter.Params) { p.MaxKeys = 0 })
	high := func() bool { return !m.Check(limiter.Request{Priority: limiter.High}, wallClock()).Refused() }
	high()
	expect(t, "normal", m.admitted("", 1000), 499)
	expect(t, "high", high(), true)
}

func TestColdKeysShareRoundTripsAndTheCacheIsCapped(t *testing.T) {
	// Callers share only if they overlap. On a busy machine, a Redis next door can answer each before the next has run.
	r := newRoute(t, testserver.StartRedis(t).Addr, 1)
	r.set(weather{delay: 2 * time.Millisecond})
	s := open(t, Config{URL: r.url})
	m := join(t, s, "p", bucket(1)).change(func(p *limiter.Params) { p.MaxKeys = 50 })
	var callers sync.WaitGroup
	for caller := range 64 {
		callers.Go(func() {
			for i := range 20 {
				expect(t, "admitted", m.admitted(fmt.Sprint(caller, "/", i), 2), 1)
			}
		})
	}
	callers.Wait()
	if calls, cached := s.Stats().Calls, m.ledger.cached.Load(); calls > 64*20/2 || cached > 50 {
		t.Errorf("%d calls for 2,560 decisions, and %d keys cached", calls, cached)
	}
	testserver.Eventually(t, "the cache to empty", func() bool { return m.ledger.cached.Load() == 0 })
}

func TestShardsAddUpToTheLimit(t *testing.T) {
	for _, rule := range []limiter.Rule{bucket(1), bucket(7.5), bucket(1000), window(limiter.FixedWindow, 101, time.Minute)} {
		for shards := range 65 {
			var rate, capacity float64
			for _, r := range newLayout(&ledger.Terms{Rule: rule, Shards: shards}).shards {
				rate, capacity = rate+r.Rate, capacity+r.capacity
				if r.capacity < 1 {
					t.Errorf("%+v in %d: a shard holds %v", rule, shards, r.capacity)
				}
			}
			if capacity != rule.Capacity() || rate < rule.Rate*(1-1e-9) || rate > rule.Rate*(1+1e-9) {
				t.Errorf("%+v in %d: rate %v, capacity %v", rule, shards, rate, capacity)
			}
		}
	}
}

// The limiter lets go of its lock while Redis decides, so anything may change under a request.
func TestRequestsSurviveChangesWhileRedisDecides(t *testing.T) {
	m := join(t, open(t, Config{URL: testserver.StartRedis(t).URL}), "p", bucket(1))
	var changes atomic.Int64
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Go(func() {
			req := limiter.Request{Key: strconv.Itoa(caller % 3), Priority: limiter.Priority(caller%4 - 1), MaxWait: time.Second}
			for i := 0; changes.Load() < 200; i++ {
				req.Tenant = strings.Repeat("t", i%3)
				ticket, v := m.Acquire(req, wallClock())
				for ticket.Queued() {
					select {
					case <-ticket.Wake():
					case <-time.After(v.Wait):
					}
					v = m.Poll(&ticket, wallClock())
				}
				if m.Done(&ticket, wallClock()); !v.Refused() {
					m.Settle(req, float64(i%3), wallClock())
				}
			}
		})
	}
	for random := rand.New(rand.NewPCG(1, 1)); changes.Add(1) < 200; time.Sleep(2 * time.Millisecond) {
		m.change(func(p *limiter.Params) {
			*p = limiter.Params{
				Rule:    limiter.Rule{Algorithm: algorithms()[random.IntN(4)], Rate: 5000, Burst: 200, Window: 50 * time.Millisecond},
				MaxKeys: 2 * random.IntN(3), Concurrency: 2, QueueSize: 3, QueueTimeout: 20 * time.Millisecond, RateGatesQueue: random.IntN(2) == 0,
			}
			if random.IntN(4) > 0 {
				p.Shared = &ledger.Sharing{Ledger: m.ledger, Shards: random.IntN(3)}
			}
		})
		if s := m.Stats(wallClock()); s.InFlight > 2 || s.Queued > 3 {
			t.Errorf("%d in flight and %d queued", s.InFlight, s.Queued)
		}
	}
	callers.Wait()
	if s := m.Stats(wallClock()); s.InFlight+s.Queued != 0 || s.Requests[limiter.Admitted] == 0 || s.Fallbacks > 0 {
		t.Errorf("%d in flight, %d queued, %d admitted, %d fallbacks", s.InFlight, s.Queued, s.Requests[limiter.Admitted], s.Fallbacks)
	}
}

func TestManyWarmKeysAreAdvancedTooAndGivenBack(t *testing.T) {
	s := open(t, Config{URL: testserver.StartRedis(t).URL})
	m := join(t, s, "p", bucket(1e6))
	const keys, rounds = 50, 100
	// Each key is asked for at most 40 times a second: too slowly for an advance of 50ms.
	pace := time.NewTicker(25 * time.Millisecond)
	defer pace.Stop()
	for range rounds {
		for key := range keys {
			expect(t, "admitted", m.admitted(strconv.Itoa(key), 1), 1)
		}
		<-pace.C
	}
	if calls := s.Stats().Calls; calls > keys*rounds/2 {
		t.Errorf("%d calls for %d decisions", calls, keys*rounds)
	}
	testserver.Eventually(t, "unused tokens to go back", func() bool { return s.remaining(t, "p", "0") == 1e6-rounds })
}
