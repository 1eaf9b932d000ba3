package redisstore

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
)

// awaitCount returns once each member has counted them all.
func awaitCount(t *testing.T, fleet ...*member) {
	t.Helper()
	for _, m := range fleet {
		testserver.Eventually(t, "the agents to be counted", func() bool { return m.ledger.Standing().Members == len(fleet) })
	}
}

// awaitPaid returns once the Store has nothing left to send.
func awaitPaid(t *testing.T, s *Store) {
	t.Helper()
	testserver.Eventually(t, "the debts to be paid", func() bool {
		s.lane.mu.Lock()
		defer s.lane.mu.Unlock()
		return !s.lane.busy
	})
}

// awaitDebtless returns once every payment has been answered, in time or not.
func awaitDebtless(t *testing.T, s *Store) {
	t.Helper()
	testserver.Eventually(t, "the payments' replies", func() bool {
		s.lane.mu.Lock()
		defer s.lane.mu.Unlock()
		return len(s.lane.debts) == 0
	})
}

// charged is what Redis has counted for the key k, which may be more than its capacity.
func charged(t *testing.T, s *Store, policy string) int {
	t.Helper()
	var used float64
	testkit.Must(t, s.eachShard(t.Context(), policy, ledger.HashKey("k"), func(_ string, v value) error {
		used += v.Used
		return nil
	}))
	return int(math.Round(used))
}

func TestTheBoundHoldsInAnyWeather(t *testing.T) {
	const quota, spells, spell = 1000, 8, 200 * time.Millisecond
	server := testserver.StartRedis(t)
	rules := []limiter.Rule{bucket(quota), window(limiter.FixedWindow, quota, year), window(limiter.SlidingWindow, quota, year)}
	var allFallbacks atomic.Uint64
	var runs sync.WaitGroup
	for seed := range uint64(12) {
		runs.Go(func() {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				random, policy := rand.New(rand.NewPCG(seed, 3)), fmt.Sprint("p", seed)
				var routes []*route
				var fleet []*member
				for range 1 + seed%4 {
					r := newRoute(t, server.Addr, random.Uint64())
					m := join(t, open(t, Config{URL: r.url, Timeout: DefaultTimeout}), policy, rules[seed%3])
					routes, fleet = append(routes, r), append(fleet, m)
				}
				awaitCount(t, fleet...)
				kinds, bound := 4, quota+quota/10
				if seed >= 8 { // with outages
					kinds, bound = 6, 2*quota+len(fleet)
				}

				var admitted atomic.Int64
				for range spells {
					var callers sync.WaitGroup
					ends := time.Now().Add(spell)
					for i, m := range fleet {
						kind, load := random.IntN(kinds), 2*random.IntN(4)
						routes[i].set([]weather{
							{delay: 15 * time.Millisecond, jitter: 25 * time.Millisecond},
							{delay: 50 * time.Millisecond},
							{stalledUntil: time.Now().Add(100 * time.Millisecond)},
							{},
							{lost: true},
							{stalledUntil: time.Now().Add(patience + spell)},
						}[kind])
						for range load {
							callers.Go(func() {
								for ; time.Now().Before(ends); time.Sleep(10 * time.Millisecond) {
									admitted.Add(int64(m.admitted("k", 10)))
								}
							})
						}
					}
					time.Sleep(spell)
					callers.Wait()
				}

				var fallbacks uint64
				for i, m := range fleet {
					routes[i].set(weather{})
					awaitPaid(t, m.store)
					testkit.Must(t, m.store.Close()) // which gives back its advances
					fallbacks += m.fallbacks()
				}
				allFallbacks.Add(fallbacks)
				total := int(admitted.Load())
				t.Logf("%d agents admitted %d, with %d decisions by the fallback", len(fleet), total, fallbacks)
				if total > bound {
					t.Errorf("%d admitted; the bound is %d", total, bound)
				}
				expect(t, "charged", charged(t, open(t, Config{URL: server.URL}), policy), total)
			})
		})
	}
	runs.Wait()
	if allFallbacks.Load() == 0 {
		t.Error("the fallback never decided")
	}
}

func TestAnOutageIsChargedOnce(t *testing.T) {
	for _, fallback := range []ledger.Fallback{ledger.FallbackShare, ledger.FallbackAdmit} {
		for _, shards := range []int{1, 4} {
			proxy := testserver.StartProxy(t, testserver.StartRedis(t).Addr)
			s := open(t, Config{URL: "redis://" + proxy.Addr})
			m := join(t, s, "p", bucket(100)).change(func(p *limiter.Params) { p.Shared.Fallback, p.Shared.Shards = fallback, shards })
			expect(t, "before", m.admitted("k", 8), 8)
			proxy.Cut()
			expect(t, "meanwhile", m.admitted("k", 60), 60)
			m.Settle(limiter.Request{Key: "k"}, 6, wallClock())
			m.Undo(&limiter.Ticket{}, limiter.Request{Key: "k"}, wallClock(), wallClock())
			proxy.Heal()
			awaitPaid(t, s)
			expect(t, "after", m.admitted("k", 100), 100-8-60-5+1)
		}
	}
}

func TestWhatWasEarnedDuringAnOutageIsNotOwed(t *testing.T) {
	proxy := testserver.StartProxy(t, testserver.StartRedis(t).Addr)
	s := open(t, Config{URL: "redis://" + proxy.Addr})
	m := join(t, s, "p", bucket(10))
	proxy.Cut()
	start, admitted := wallClock(), 0
	for day := range time.Duration(5) { // by the limiter's clock alone
		for m.AllowKey("k", start+day*48*time.Hour) {
			admitted++
		}
	}
	expect(t, "admitted", admitted, 50)
	proxy.Heal()
	awaitPaid(t, s)
	expect(t, "charged", charged(t, s, "p"), 11)
}

func TestIdleAndRestartedAgentsShareOneAllowance(t *testing.T) {
	server := testserver.StartRedis(t)
	rule, cfg := limiter.Rule{Rate: 100.0 / 3600, Burst: 100}, Config{URL: server.URL}
	fleet := []*member{join(t, open(t, cfg), "p", rule)}
	expect(t, "spent", fleet[0].admitted("k", 200), 100)
	for range 4 {
		fleet = append(fleet, join(t, open(t, cfg), "p", rule))
	}
	awaitCount(t, fleet...)
	unused := open(t, cfg)
	server.Stop()
	for i, want := range []int{0, 20, 20, 20, 20} {
		expect(t, "an idle agent", fleet[i].admitted("k", 200), want)
	}
	expect(t, "an agent that never used the policy", arrive(t, unused, "p", rule).admitted("k", 200), 1)
	restarted := arrive(t, open(t, cfg), "p", rule).change(func(p *limiter.Params) { p.Shared.Share = 0 })
	expect(t, "a restarted agent", restarted.admitted("k", 200), 1)
	expect(t, "it earns a share", restarted.AllowKey("k", wallClock()+time.Hour), true)
}

func TestALateReplyStopsTheFallback(t *testing.T) {
	server := testserver.StartRedis(t)
	r := newRoute(t, server.Addr, 0)
	near, far := join(t, open(t, Config{URL: server.URL}), "p", bucket(100)), join(t, open(t, Config{URL: r.url, Timeout: DefaultTimeout}), "p", bucket(100))
	awaitCount(t, near, far)
	r.set(weather{delay: 3 * DefaultTimeout})
	expect(t, "spent", near.admitted("k", 100), 100)
	first := far.admitted("k", 1)
	awaitDebtless(t, far.store)
	expect(t, "before and after the reply", [2]int{first, far.admitted("k", 100)}, [2]int{1, 0})
}

func TestNewAgentsUseTheWholeQuotaOfARedisThatIsAlwaysLate(t *testing.T) {
	server := testserver.StartRedis(t)
	var fleet []*member
	for seed := range uint64(3) {
		r := newRoute(t, server.Addr, seed)
		r.set(weather{delay: DefaultTimeout + 10*time.Millisecond})
		m := arrive(t, open(t, Config{URL: r.url, Timeout: DefaultTimeout}), "p", bucket(1000))
		fleet = append(fleet, m.change(func(p *limiter.Params) { p.Shared.Share = 0 }))
	}
	total := 0
	for _, m := range fleet { // the first has all the load, and the others come late
		testserver.Eventually(t, "the quota to be spent", func() bool {
			total += m.admitted("k", 100)
			// Once fewer requests are left than there are agents, each one's part is under a whole request.
			return total > 1000-len(fleet)
		})
		awaitDebtless(t, m.store)
		total += m.admitted("k", 1000)
	}
	t.Logf("%d admitted", total)
	if total > 1100 {
		t.Error("that is over the bound")
	}
}

func TestADebtCountsOnlyWhileItsUseWould(t *testing.T) {
	s := newScripted(t)
	start := s.now
	for name, c := range map[string]struct {
		rule         limiter.Rule
		after        time.Duration
		used, before float64
	}{
		"bucket":               {limiter.Rule{Rate: 1, Burst: 10}, 9 * time.Second, 5, 0},
		"bucket, refilled":     {limiter.Rule{Rate: 1, Burst: 10}, 11 * time.Second, 0, 0},
		"fixed":                {window(limiter.FixedWindow, 10, time.Minute), time.Second, 5, 0},
		"fixed, next window":   {window(limiter.FixedWindow, 10, time.Minute), time.Minute, 0, 0},
		"sliding":              {window(limiter.SlidingWindow, 10, time.Minute), time.Second, 5, 2},
		"sliding, next window": {window(limiter.SlidingWindow, 10, time.Minute), time.Minute, 0, 5},
		"sliding, later":       {window(limiter.SlidingWindow, 10, time.Minute), 2 * time.Minute, 0, 0},
	} {
		r := newRule(c.rule)
		s.setClock(start + c.after)
		s.run(&op{code: opPay, key: name, rule: &r, amount: 5, extra: 2, usedAt: start})
		expect(t, name, s.run(&op{code: opAdjust, key: name, rule: &r}).usage, rate.Usage{Used: c.used, Before: c.before, At: s.now})
	}
}

func TestACallSentAgainTakesEffectOnce(t *testing.T) {
	s, r := newScripted(t), newRule(bucket(10))
	first := s.store.newCalls([]*op{{code: opAdjust, key: "k", rule: &r, amount: 1}})
	second := s.store.newCalls([]*op{{code: opAdjust, key: "k", rule: &r, amount: 2}})
	for _, calls := range [][]*call{first, first, second, first, second} {
		_, err := s.store.send(t.Context(), calls)
		testkit.Must(t, err)
	}
	expect(t, "the repeated reply", second[0].ops[0].usage.Used, 1)
	expect(t, "used", s.run(&op{code: opAdjust, key: "k", rule: &r}).usage.Used, 3)
}
