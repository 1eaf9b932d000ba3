package redisstore

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
)

// scripted runs the real script, with a clock that the test sets and no tier in front of it.
type scripted struct {
	t      *testing.T
	server *testserver.Redis
	store  *Store
	now    time.Duration
}

func newScripted(t *testing.T) *scripted {
	server := testserver.StartRedis(t)
	s := &scripted{t: t, server: server, store: open(t, Config{URL: server.URL})}
	s.store.script = newScript(strings.Replace(allowanceSource, "redis.call('TIME')", "{0, redis.call('GET', 'clock')}", 1))
	s.setClock(1_800_000_000 * time.Second)
	return s
}

func (s *scripted) setClock(now time.Duration) {
	s.now = now
	s.server.Do("set", "clock", now.Microseconds())
}

func (s *scripted) run(o *op) *op {
	s.t.Helper()
	s.runAll(o)
	return o
}

func (s *scripted) runAll(ops ...*op) {
	s.t.Helper()
	_, err := s.store.send(s.t.Context(), s.store.newCalls(ops))
	testkit.Must(s.t, err)
}

func (s *scripted) take(key string, r *rule, c rate.Charge, age time.Duration) *op {
	s.t.Helper()
	return s.run(&op{key: key, rule: r, amount: c.Cost, room: r.meter.Room(c), age: age})
}

func (s *scripted) life(key string) time.Duration {
	return time.Duration(s.server.Do("pttl", key).(int64)) * time.Millisecond
}

func randomRule(random *rand.Rand, algorithm limiter.Algorithm) limiter.Rule {
	if algorithm.Windowed() {
		return window(algorithm, float64(1+random.IntN(30)), time.Duration(1+random.IntN(2))*time.Second)
	}
	return limiter.Rule{Algorithm: algorithm, Rate: 0.1 + 20*random.Float64(), Burst: float64(1 + random.IntN(30))}
}

func TestLuaAndGoAgree(t *testing.T) {
	s := newScripted(t)
	for seed := range uint64(24) {
		random, key := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("key", seed)
		r, since := newRule(randomRule(random, algorithms()[seed%4])), s.now
		reference, err := limiter.New(limiter.Params{Rule: r.Rule, MaxKeys: 10}, s.now)
		testkit.Must(t, err)
		charged := time.Now() // keys expire by the real clock
		for step := range 300 {
			s.setClock(s.now + fromMicros(random.ExpFloat64()*1e5))
			if seed >= 12 && random.IntN(15) == 0 { // half of the runs also change rate and algorithm
				r, since = newRule(randomRule(random, algorithms()[random.IntN(4)])), s.now
				testkit.Must(t, reference.Swap(limiter.Params{Rule: r.Rule, MaxKeys: 10}, s.now))
				s.setClock(s.now + fromMicros(random.ExpFloat64()*1e5))
			}
			cost, maxWait := min(r.capacity, float64(1+random.IntN(12))/4), time.Duration(random.IntN(3))*time.Second
			want := reference.Check(limiter.Request{Cost: cost, MaxWait: maxWait}, s.now)
			c := rate.Charge{Cost: cost, MaxWait: maxWait}
			sent := time.Now()
			o := s.take(key, &r, c, s.now-since)
			got := r.meter.Judge(o.usage, c, s.now)
			if (o.granted == 0) != want.Refused() || math.Abs(got.Remaining-want.Remaining) > 1e-4 ||
				(got.Wait-want.Wait).Abs() > time.Millisecond || (got.Reset-want.Reset).Abs() > time.Millisecond {
				t.Fatalf("seed %d, step %d, %+v: Lua granted %v with %+v; Go gave %+v", seed, step, r.Rule, o.granted, got, want)
			}
			if o.granted > 0 {
				charged = sent
			}
			if life := s.life(key) + time.Since(charged); want.Reset > 0 && life < want.Reset {
				t.Fatalf("seed %d, step %d: the key lives %v, but is needed for %v", seed, step, life, want.Reset)
			}
			if actual := float64(random.IntN(20)) / 4; o.granted > 0 && random.IntN(5) == 0 {
				reference.Settle(limiter.Request{Cost: cost}, actual, s.now)
				s.run(&op{code: opAdjust, key: key, rule: &r, amount: actual - cost})
			}
		}
	}
}

func TestARoundTripDoesWhatItsOpsDoAlone(t *testing.T) {
	s := newScripted(t)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		rules := []rule{newRule(randomRule(random, algorithms()[seed%4])), newRule(randomRule(random, algorithms()[random.IntN(4)]))}
		var ops []*op
		var next op
		for i := range 60 {
			if i == 0 || random.IntN(5) == 0 { // the rest repeat the one before
				r, c := &rules[random.IntN(2)], rate.Charge{Cost: float64(1 + random.IntN(4))}
				next = op{code: opcode(random.IntN(5) % 4), rule: r, amount: c.Cost, room: r.meter.Room(c), usedAt: s.now}
			}
			if random.IntN(4) == 0 { // or differ from it in one thing only
				*[]*float64{&next.carried, &next.amount, &next.room, &next.extra}[random.IntN(4)] = float64(random.IntN(2))
			}
			next.key = fmt.Sprint(seed, "-", random.IntN(25))
			ops = append(ops, new(next))
		}
		var alone []*op
		for _, o := range ops {
			twin := *o
			twin.key += "-alone"
			alone = append(alone, &twin)
		}
		s.runAll(ops...)
		for i, o := range ops {
			if twin := s.run(alone[i]); o.granted != twin.granted || o.usage != twin.usage {
				t.Fatalf("seed %d, op %d: %+v with others, and %+v alone", seed, i, o, twin)
			}
		}
		for _, o := range ops {
			if life := s.server.Do("pttl", o.key); life == int64(-1) {
				t.Fatalf("seed %d: %s never expires", seed, o.key)
			}
		}
	}
}

// Agents of different releases share these keys: a change here needs a new version.
func TestVersion1Layout(t *testing.T) {
	s := newScripted(t)
	join(t, s.store, "login", window(limiter.SlidingWindow, 120, time.Minute)).admitted("ann", 1)
	const name = "flyball:v1:login:49915e0d7d4b402e3017d010bc1c0e83"
	expect(t, "value", hex.EncodeToString([]byte(s.server.Do("get", name).(string))), "03"+ // sliding window
		"0000000000005e40"+"0000000000000040"+"00000000389c8c41"+ // capacity 120, rate 2, window 6e7
		"000000000000f03f"+"0000000000000000"+ // used 1, before 0
		"000062a25c941943"+"00413bbf5c941943") // at 1.8e15, expires 121e6 later
	expect(t, "no key, shard 2", keyName(s.store.policyPrefix("a{b}"), ledger.KeyHash{}, 2), "flyball:v1:a%7Bb%7D:all:2")
}

// Version 1 wrote these at 1.8e9 s, after 3 of 10 were taken. The sliding window had 4 in the hour before.
func TestVersion1AllowancesOpenWhole(t *testing.T) {
	s := newScripted(t)
	for _, c := range []struct {
		rule   limiter.Rule
		stored string
		left   int
	}{
		{
			limiter.Rule{Rate: 0.001, Burst: 10},
			"000000000000002440fca9f1d24d62503f000000000000000000000000000008400000000000000000000062a25c9419430081e06d5f941943", 7,
		},
		{
			limiter.Rule{Algorithm: limiter.LeakyBucket, Rate: 0.001, Burst: 10},
			"010000000000002440fca9f1d24d62503f000000000000000000000000000008400000000000000000000062a25c9419430081e06d5f941943", 7,
		},
		{
			window(limiter.FixedWindow, 10, time.Hour),
			"020000000000002440176cc1166cc1663f0000008074d2ea4100000000000008400000000000000000000062a25c9419430099edfc5f941943", 7,
		},
		{
			window(limiter.SlidingWindow, 10, time.Hour),
			"030000000000002440176cc1166cc1663f0000008074d2ea4100000000000008400000000000001040000062a25c94194300293c5763941943", 3,
		},
	} {
		stored, err := hex.DecodeString(c.stored)
		testkit.Must(t, err)
		s.server.Do("set", "flyball:v1:login:49915e0d7d4b402e3017d010bc1c0e83", stored, "ex", 3600)
		r, key := newRule(c.rule), keyName(s.store.policyPrefix("login"), ledger.HashKey("ann"), 0)
		found := s.take(key, &r, rate.Charge{Cost: 1}, 0).usage
		expect(t, fmt.Sprintf("left under %+v", c.rule), int(10-found.Used-found.Before), c.left)
	}
}

func TestAClockThatStepsBackNeitherGivesNorStalls(t *testing.T) {
	s, r, one := newScripted(t), newRule(limiter.Rule{Rate: 1, Burst: 1}), rate.Charge{Cost: 1}
	s.take("k", &r, one, 0)
	s.setClock(s.now - time.Hour)
	expect(t, "just after the step", s.take("k", &r, one, 0).granted, 0)
	s.setClock(s.now + time.Second)
	expect(t, "a second later", s.take("k", &r, one, 0).granted, 1)
}

func TestAnAdvanceGoesBackOnlyToWhereItCameFrom(t *testing.T) {
	s := newScripted(t)
	fixed, large, small := newRule(window(limiter.FixedWindow, 10, time.Second)), newRule(bucket(1000)), newRule(bucket(10))
	advance := s.take("window", &fixed, rate.Charge{Cost: 5}, 0)
	s.setClock(s.now + time.Second)
	s.take("window", &fixed, rate.Charge{Cost: 10}, 0)
	s.run(&op{code: opGiveBack, key: "window", rule: &fixed, amount: 5, usedAt: advance.usage.At})
	expect(t, "in the next window", s.take("window", &fixed, rate.Charge{Cost: 1}, 0).granted, 0)

	s.take("bucket", &large, rate.Charge{Cost: 50}, 0)
	s.take("bucket", &small, rate.Charge{Cost: 10}, 0)
	s.run(&op{code: opGiveBack, key: "bucket", rule: &large, amount: 50})
	expect(t, "under a lower limit", s.take("bucket", &small, rate.Charge{Cost: 1}, 0).granted, 0)
}

func TestARefusalWritesNothing(t *testing.T) {
	server := testserver.StartRedis(t)
	s := open(t, Config{URL: server.URL})
	join(t, s, "p", bucket(1)).admitted("k", 1)
	writes := server.Info("cmdstat_set")
	expect(t, "admitted", join(t, s, "p", bucket(1)).admitted("k", 5), 0)
	expect(t, "writes", server.Info("cmdstat_set"), writes)
}

func TestTheFirstRefusalAfterACutKeepsTheKeyForTheNewRate(t *testing.T) {
	s := newScripted(t)
	for _, algorithm := range algorithms() {
		fiveIn := func(period time.Duration) rule {
			return newRule(limiter.Rule{Algorithm: algorithm, Rate: 5 / period.Seconds(), Burst: 5, Window: period, MaxCost: 5})
		}
		before, after, key, all := fiveIn(time.Minute), fiveIn(time.Hour), string(algorithm), rate.Charge{Cost: 5}
		expect(t, key+" granted", s.take(key, &before, all, 0).granted, 5)
		refusal := s.take(key, &after, all, 0)
		expect(t, key+" granted after the cut", refusal.granted, 0)
		needed := after.meter.Judge(refusal.usage, all, s.now).Reset
		if life := s.life(key); needed < time.Hour/2 || life < needed-time.Minute { // Redis's own clock runs on
			t.Errorf("%s: the key lives %v, but is needed for %v", key, life, needed)
		}
		writes := s.server.Info("cmdstat_set")
		s.take(key, &after, all, 0)
		expect(t, key+" writes after another refusal", s.server.Info("cmdstat_set"), writes)
	}
}

func TestEveryKeyExpires(t *testing.T) {
	server := testserver.StartRedis(t)
	s := open(t, Config{URL: server.URL})
	name := func(key string) string { return keyName(s.policyPrefix("p"), ledger.HashKey(key), 0) }
	server.Do("set", name("text"), "7")
	server.Do("set", name("noise"), strings.Repeat("\x02\xff\xff", 19))
	server.Do("lpush", name("list"), "x")
	join(t, s, "p", bucket(1)).admitted("persisted", 1)
	server.Do("persist", name("persisted"))
	expect(t, "a key with no TTL keeps its count", join(t, s, "p", bucket(1)).admitted("persisted", 1), 0)

	m := join(t, s, "p", window(limiter.FixedWindow, 2, 50*time.Millisecond))
	for _, key := range []string{"text", "noise", "list", "new"} {
		total := 0
		testserver.Eventually(t, key+" to pass in ten windows", func() bool {
			total += m.admitted(key, 3)
			for _, name := range server.Client.Keys(t.Context(), "*").Val() {
				if key == "new" && server.Do("pttl", name) == int64(-1) {
					t.Fatalf("%s has no TTL", name)
				}
			}
			return total >= 20
		})
	}
	expect(t, "fallbacks", m.fallbacks(), 0)
}

func TestAwkwardNumbersAreDecided(t *testing.T) {
	s := open(t, Config{URL: testserver.StartRedis(t).URL})
	for _, algorithm := range algorithms() {
		for _, rate := range []float64{0, 1e-300, 0.001, 1.0 / 3, 1e9, 1e11} {
			rule := limiter.Rule{Algorithm: algorithm, Rate: rate, Burst: max(1, rate), Window: time.Hour, MaxCost: 1}
			m := join(t, s, fmt.Sprint(algorithm, rate), rule)
			expect(t, fmt.Sprint(algorithm, " at ", rate), m.admitted("k", 1) == 1, rate > 0)
			m.Settle(limiter.Request{Key: "k"}, limiter.MaxAmount, wallClock())
			expect(t, "in debt", m.admitted("k", 1), 0)
			expect(t, "too large", m.Check(limiter.Request{Key: "other", Cost: limiter.MaxAmount}, wallClock()).Refused(), true)
			expect(t, "fallbacks", m.fallbacks(), 0)
		}
	}
}

func FuzzDecodeValue(f *testing.F) {
	f.Add([]byte(strings.Repeat("\x02\x40\x41", 19)))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if v, err := decodeValue(stored); err == nil {
			meter := rate.NewMeter(v.rule(), 0)
			if verdict := meter.Judge(rate.Usage{Used: v.Used, Before: v.Before}, rate.Charge{}, 0); verdict.Remaining < 0 {
				t.Errorf("%+v gives %+v", v, verdict)
			}
		}
	})
}
