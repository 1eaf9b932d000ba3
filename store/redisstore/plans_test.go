package redisstore

import (
	"encoding/hex"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/keyid"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

var customers = flag.Int("customers", 5000, "how many keys TestCountsAreExactThroughADayOfChanges has")

// paramsOf takes the fields of a policy with keys.
func paramsOf(t *testing.T, fields string) limiter.Params {
	t.Helper()
	parsed, err := policy.Parse("test.yaml", []byte("policies: [{name: api, key: caller, scope: redis, "+fields+"}]"))
	testkit.Must(t, err)
	setting := wire.Start(parsed[0])
	return setting.Params(1)
}

func unix(t *testing.T, text string) time.Duration {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	testkit.Must(t, err)
	return time.Duration(parsed.UnixNano())
}

// enlist starts an agent that has a Store of its own, on the scripted clock.
func (s *scripted) enlist(name string, p limiter.Params) *member {
	s.t.Helper()
	store := open(s.t, Config{URL: s.server.URL})
	store.script = s.store.script
	store.setClock(s.now)
	m := &member{t: s.t, store: store, ledger: store.Ledger(name).(*policyLedger)}
	p.Shared = &ledger.Sharing{Ledger: m.ledger, Shards: p.Shared.Shards}
	var err error
	m.Limiter, err = limiter.New(p, s.now)
	testkit.Must(s.t, err)
	return m.settleIn()
}

// pass moves the scripted clock. Redis's last answers are trusted for a second of the real one, so it ends that too.
func (s *scripted) pass(d time.Duration, fleet ...*member) {
	for _, m := range fleet {
		awaitPaid(s.t, m.store)
		for i := range m.ledger.stripes {
			stripe := &m.ledger.stripes[i]
			stripe.mu.Lock()
			for _, accounts := range []map[ledger.KeyHash]*account{stripe.recent, stripe.older} {
				for _, a := range accounts {
					a.parts[0].trustedTo = 0
				}
			}
			stripe.mu.Unlock()
		}
	}
	s.setClock(s.now + d)
}

func (m *member) usage(key, plan string, now time.Duration) limiter.Usage {
	m.t.Helper()
	u, ok := m.UsageOf(limiter.Request{Key: key, Plan: plan}, now)
	if !ok {
		m.t.Errorf("Redis did not answer about %s", key)
	}
	return u
}

// In Paris, 31 October 2027 has 25 hours and ends a month. Each request of that day and the next
// morning, on any plan and at any agent, must get the answer that a plain count would give.
func TestCountsAreExactThroughADayOfChanges(t *testing.T) {
	const step, steps, requestsEach, callers = 30 * time.Minute, 60, 5, 200
	plans, limits := []string{"free", "pro", "max"}, []float64{2, 5, 9}
	p := paramsOf(t, "rate: 1/month, zone: Europe/Paris, max_keys: 2000000, plan: caller, "+
		"plans: {free: {rate: 2/month}, pro: {rate: 5/month}, max: {rate: 9/month}}")
	s, monthEnds := newScripted(t), unix(t, "2027-11-01T00:00:00+01:00")
	s.setClock(unix(t, "2027-10-31T00:00:00+02:00"))
	fleet := []*member{s.enlist("api", p), s.enlist("api", p), s.enlist("api", p)}
	used := make([]float64, *customers)
	var wrong, admitted, refused atomic.Int64
	eachKey := func(seed uint64, visit func(key int, m *member, random *rand.Rand) (fault string)) {
		var running sync.WaitGroup
		for caller := range callers {
			running.Go(func() {
				random := rand.New(rand.NewPCG(seed, uint64(caller)))
				for key := caller; key < len(used); key += callers {
					if fault := visit(key, fleet[random.IntN(len(fleet))], random); fault != "" && wrong.Add(1) < 10 {
						t.Errorf("at %v, key %d, which has used %v: %s", time.Unix(0, int64(s.now)).UTC(), key, used[key], fault)
					}
				}
			})
		}
		running.Wait()
	}
	request := func(key int, m *member, random *rand.Rand) string {
		if random.IntN(steps) >= requestsEach {
			return ""
		}
		plan, cost := random.IntN(len(plans)), float64(1+random.IntN(2))
		v := m.Check(limiter.Request{Key: strconv.Itoa(key), Plan: plans[plan], Cost: cost}, s.now)
		fits := used[key]+cost <= limits[plan]
		if fits {
			used[key] += cost
			admitted.Add(1)
		} else {
			refused.Add(1)
		}
		if v.Refused() == fits || math.Floor(v.Remaining) != max(0, limits[plan]-used[key]) || v.Reset != monthEnds-s.now {
			return fmt.Sprintf("%+v for a cost of %v on %s", v, cost, plans[plan])
		}
		return ""
	}
	audit := func(key int, m *member, _ *rand.Rand) string {
		if u := m.usage(strconv.Itoa(key), "free", s.now); u.Used != used[key] {
			return fmt.Sprintf("the usage is %+v", u)
		}
		return ""
	}
	for i := range steps {
		if s.now == monthEnds {
			clear(used)
			monthEnds = unix(t, "2027-12-01T00:00:00+01:00")
		}
		if i%7 == 6 {
			expect(t, "fallbacks", fleet[i%3].fallbacks(), 0)
			testkit.Must(t, fleet[i%3].store.Close())
			fleet[i%3] = s.enlist("api", p)
		}
		eachKey(uint64(i), request)
		if s.now+step == monthEnds || i == steps-1 {
			eachKey(0, audit)
		}
		s.pass(step, fleet...)
	}
	t.Logf("%d keys: %d admitted, %d refused, %d wrong", len(used), admitted.Load(), refused.Load(), wrong.Load())
	if min(admitted.Load(), refused.Load()) < int64(len(used)) {
		t.Error("too few were admitted, or refused, to show anything")
	}
}

func TestLuaAndGoAgreeAboutPlans(t *testing.T) {
	s := newScripted(t)
	const buckets = "rate: 5/d, burst: 5, plan: caller, plans: {pro: {rate: 60/d, burst: 60}, fast: {rate: 9/h, burst: 3}, off: {rate: 0/s}}"
	const windows = "rate: 5/d, plan: caller, plans: {pro: {rate: 20/d}, fast: {rate: 9/d}, off: {rate: 0/d}}"
	for seed, fields := range []string{
		buckets, buckets + ", algorithm: leaky_bucket", windows + ", algorithm: fixed_window", windows + ", algorithm: sliding_window",
		windows + ", zone: America/Santiago",
	} {
		random, p := rand.New(rand.NewPCG(uint64(seed), 5)), paramsOf(t, fields)
		m := s.enlist(fmt.Sprint("p", seed), p)
		p.Shared = nil
		reference, err := limiter.New(p, s.now)
		testkit.Must(t, err)
		req := limiter.Request{MaxWait: limiter.Forever}
		for step := range 400 {
			s.pass(fromMicros(random.ExpFloat64()*micros(20*time.Minute)), m)
			if random.IntN(8) == 0 {
				req.Plan = []string{"", "pro", "pro", "fast", "off"}[random.IntN(5)]
			}
			req.Cost = float64(1 + random.IntN(3))
			got, want := m.Check(req, s.now), reference.Check(req, s.now)
			if got.Reason != want.Reason || math.Abs(got.Remaining-want.Remaining) > 1e-4 ||
				(got.Wait-want.Wait).Abs() > time.Second || (got.Reset-want.Reset).Abs() > time.Second {
				t.Fatalf("%s: step %d, %+v: Redis gave %+v; Go gave %+v", fields, step, req, got, want)
			}
			usage, _ := reference.UsageOf(req, s.now)
			if shared := m.usage("", req.Plan, s.now); math.Abs(shared.Used-usage.Used) > 1e-4 || (shared.Reset-usage.Reset).Abs() > time.Second {
				t.Fatalf("%s: step %d, %+v: Redis read %+v; Go read %+v", fields, step, req, shared, usage)
			}
		}
	}
}

func (m *member) onPlan(plan string, tries int, now time.Duration) (n int) {
	for range tries {
		if !m.Check(limiter.Request{Key: "k", Plan: plan}, now).Refused() {
			n++
		}
	}
	return n
}

func TestAnAdvanceGoesBackWhenThePlanChanges(t *testing.T) {
	s := newScripted(t)
	for name, fields := range map[string]string{
		"bucket": "rate: 10000/300d, plans: {pro: {rate: 9000000/300d}}", "month": "rate: 10000/month, plans: {pro: {rate: 9000000/month}}",
	} {
		m := s.enlist(name, paramsOf(t, fields+", plan: caller"))
		calls := m.store.Stats().Calls
		expect(t, name+" on pro", m.onPlan("pro", 9000, s.now), 9000)
		if calls = m.store.Stats().Calls - calls; calls > 4500 {
			t.Errorf("%s: %d calls, so there were no advances to test", name, calls)
		}
		expect(t, name+" after the downgrade", m.onPlan("", 10, s.now), 10)
		expect(t, name+" used", math.Round(m.usage("k", "", s.now).Used), 9010)
	}
}

func TestOtherAgentsSeeOnlyWhatAMonthHasUsed(t *testing.T) {
	s, p := newScripted(t), paramsOf(t, "rate: 100000/month")
	busy, other := s.enlist("api", p), s.enlist("api", p)
	expect(t, "admitted", busy.onPlan("", 300, s.now), 300)
	expect(t, "used", other.usage("k", "", s.now).Used, 300)
	expect(t, "by a stranger", other.usage("new", "", s.now).Used, 0)
	expect(t, "the stranger's record", s.server.Do("exists", keyName(other.ledger.prefix, ledger.HashKey("new"), 0)), any(int64(0)))
	expect(t, "keys remembered", other.Stats(s.now).Keys, 0)
}

func TestAMonthInShardsAddsUp(t *testing.T) {
	s := newScripted(t)
	m := s.enlist("api", paramsOf(t, "rate: 25/month, shards: 4"))
	expect(t, "admitted", m.onPlan("", 40, s.now), 25)
	expect(t, "used", m.usage("k", "", s.now).Used, 25)
}

func TestAShadowRecordsWhatGoesOverAQuota(t *testing.T) {
	s := newScripted(t)
	m := s.enlist("api", paramsOf(t, "rate: 5/month, mode: shadow"))
	expect(t, "admitted", m.onPlan("", 12, s.now), 12)
	expect(t, "used", m.usage("k", "", s.now).Used, 12)
}

func TestACountInRedisOutlastsAPinAndABlock(t *testing.T) {
	s := newScripted(t)
	for name, fields := range map[string]string{"bucket": "rate: 50/300d", "month": "rate: 50/month"} {
		p := paramsOf(t, fields)
		m := s.enlist(name, p)
		override := func(count float64) {
			rule := p.Rule
			rule.Rate, rule.Burst, rule.MaxCost = rule.Rate*count/50, count, 0
			next := *m.Params()
			next.Overrides = nil
			if count >= 0 {
				next.Overrides = keyid.NewMap(name, map[keyid.ID]limiter.Rule{keyid.Of(name, "k"): rule})
			}
			testkit.Must(t, m.Swap(next, s.now))
		}
		expect(t, name+" at first", m.onPlan("", 30, s.now), 30)
		override(10)
		expect(t, name+" pinned lower", m.onPlan("", 99, s.now), 0)
		override(80)
		expect(t, name+" pinned higher", m.onPlan("", 5, s.now), 5)
		override(-1)
		expect(t, name+" afterwards", m.onPlan("", 99, s.now), 15)
	}
}

func TestPlansChangeDuringAnOutage(t *testing.T) {
	server := testserver.StartRedis(t)
	for name, fields := range map[string]string{
		"bucket": "rate: 10/300d, plans: {pro: {rate: 50/300d}}", "window": "rate: 10/365d, algorithm: fixed_window, plans: {pro: {rate: 50/365d}}",
	} {
		proxy, p := testserver.StartProxy(t, server.Addr), paramsOf(t, fields+", plan: caller")
		m := join(t, open(t, Config{URL: "redis://" + proxy.Addr}), name, p.Rule).change(func(own *limiter.Params) { own.Plans = p.Plans })
		awaitCount(t, m)
		expect(t, name+" on pro", m.onPlan("pro", 30, wallClock()), 30)
		expect(t, name+" downgraded", m.onPlan("", 5, wallClock()), 0)
		proxy.Cut()
		expect(t, name+" downgraded, with no Redis", m.onPlan("", 5, wallClock()), 0)
		expect(t, name+" upgraded, with no Redis", m.onPlan("pro", 99, wallClock()), 20)
		_, ok := m.UsageOf(limiter.Request{Key: "k"}, wallClock())
		expect(t, "a usage with no Redis", ok, false)
		proxy.Heal()
		awaitUp(t, m.store)
		awaitDebtless(t, m.store)
		expect(t, name+" charged", charged(t, m.store, name), 50)
	}
}

func TestDebtsAndAdvancesStayInTheirMonth(t *testing.T) {
	s, r := newScripted(t), newRule(paramsOf(t, "rate: 50/month, zone: Asia/Tokyo").Rule)
	february := unix(t, "2027-02-01T00:00:00+09:00")
	s.setClock(february + time.Second)
	s.take("k", &r, rate.Charge{Cost: 10}, 0)
	for _, code := range []opcode{opPay, opGiveBack} {
		expect(t, "January's", s.run(&op{code: code, key: "k", rule: &r, amount: 3, usedAt: february - time.Second}).granted, 0)
		expect(t, "February's", math.Abs(s.run(&op{code: code, key: "k", rule: &r, amount: 3, usedAt: february}).granted), 3)
	}
}

func TestAMonthsCountOutlastsAChangeOfZoneAndALeapOfTheClock(t *testing.T) {
	s, one := newScripted(t), rate.Charge{Cost: 1}
	utc, tokyo := newRule(paramsOf(t, "rate: 50/month").Rule), newRule(paramsOf(t, "rate: 50/month, zone: Asia/Tokyo").Rule)
	s.store.setClock(s.now - 200*rate.Day)
	s.take("k", &utc, one, 0)
	s.store.setClock(s.now + 200*rate.Day)
	expect(t, "after the leaps", s.take("k", &utc, one, 0).usage.Used, 1)
	s.store.setClock(s.now)
	expect(t, "in another zone", s.take("k", &tokyo, one, 0).usage.Used, 2)
	s.setClock(unix(t, "2027-02-01T00:00:00+09:00"))
	expect(t, "when its month begins", s.take("k", &tokyo, one, 0).usage.Used, 0)
}

func TestAMonthStartsAtNoMoreThanWasUsed(t *testing.T) {
	s := newScripted(t)
	for i, before := range []string{"rate: 100/m", "rate: 100/m, algorithm: sliding_window", "rate: 100/d, zone: UTC"} {
		for after, used := range map[string]float64{"rate: 100000/month": 20, "rate: 90/month": 10} {
			from, to := paramsOf(t, before), paramsOf(t, after)
			m := s.enlist(fmt.Sprint("p", i, used), from)
			from.Shared = nil
			alone, err := limiter.New(from, s.now)
			testkit.Must(t, err)
			for place, l := range map[string]*limiter.Limiter{"in Redis": m.Limiter, "in process": alone} {
				l.Check(limiter.Request{Key: "k", Cost: 20}, s.now)
				to.Shared = l.Params().Shared
				testkit.Must(t, l.Swap(to, s.now))
				u, _ := l.UsageOf(limiter.Request{Key: "k"}, s.now)
				expect(t, before+" to "+after+" "+place, math.Round(u.Used), used)
			}
		}
	}
}

func TestVersion1CalendarLayout(t *testing.T) {
	s := newScripted(t)
	s.enlist("api", paramsOf(t, "rate: 1000/month")).onPlan("", 1, s.now)
	stored := s.server.Do("get", keyName(s.store.policyPrefix("api"), ledger.HashKey("k"), 0)).(string)
	expect(t, "value", hex.EncodeToString([]byte(stored)), "04"+ // a calendar
		"0000000000408f40"+"79567e25c9eb383f"+"0000049c48228342"+ // capacity 1000, its rate, a month
		"000000000000f03f"+"000023bd99991943"+ // used 1, until 1 February 2027
		"000062a25c941943"+"000960bd99991943") // at 1.8e15, expires a second into February
	v, err := decodeValue([]byte(stored))
	testkit.Must(t, err)
	remaining, reset := v.left(s.now)
	expect(t, "remaining", remaining, 999)
	expect(t, "reset", s.now+reset, unix(t, "2027-02-01T00:00:00Z"))
}
