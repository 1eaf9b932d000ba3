package limiter_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/limiter"
)

// Each of these holds a pool of 100 workers to about 1,000 requests a second.
func bottlenecks() map[string]limiter.Params {
	all := map[string]limiter.Params{
		"guard":       {Rule: limiter.Rule{Unlimited: true}, Target: 500 * ms},
		"concurrency": {Rule: limiter.Rule{Unlimited: true}, Concurrency: 100},
	}
	for _, a := range []limiter.Algorithm{limiter.TokenBucket, limiter.FixedWindow, limiter.SlidingWindow} {
		all[string(a)] = limiter.Params{Rule: quota(a, 1000, sec)}
	}
	return all
}

func total(s served) (n float64) {
	for _, admitted := range s.admitted {
		n += admitted
	}
	return n
}

func TestCriticalRequestsSurviveOverload(t *testing.T) {
	critical := limiter.Request{Priority: limiter.Critical}
	mix := []limiter.Request{critical, {}, {}, {}, {}}
	for name, params := range bottlenecks() {
		var mean, worst float64
		for seed := range uint64(seeds) {
			p := newPool(mustNew(t, params), 100, 100*ms).seeded(seed)
			p.offer(500, 5*sec, mix...)
			s := p.offer(3000, 30*sec, mix...)
			mean, worst = mean+(1-s.share(critical))/seeds, max(worst, 1-s.share(critical))
			if total(s) < 0.75*30_000 || params.Target > 0 && s.p99() > params.Target {
				t.Errorf("%s, seed %d: %.0f/s in all, with a p99 of %v", name, seed, total(s)/30, s.p99())
			}
		}
		t.Logf("%s: %.3f%% of critical requests refused, and %.3f%% at worst", name, 100*mean, 100*worst)
		if mean > 0.001 {
			t.Errorf("%s: want 99.9%% admitted", name)
		}
	}
}

func TestACutInTheCapSparesCriticalRequests(t *testing.T) {
	critical := limiter.Request{Priority: limiter.Critical}
	mix := []limiter.Request{critical, {}, {}, {}, {}}
	for _, seed := range []uint64{1044, 1048, 1058} { // the one run in 25 where the cap falls by a quarter at once
		p := newPool(mustNew(t, bottlenecks()["guard"]), 100, 100*ms).seeded(seed)
		p.offer(500, 5*sec, mix...)
		for second := range 30 {
			if share := p.offer(3000, sec, mix...).share(critical); share < 0.999 {
				t.Errorf("seed %d: %.1f%% admitted in second %d", seed, 100*share, second)
			}
		}
	}
}

func TestPrioritiesAreShedInOrder(t *testing.T) {
	mix := []limiter.Request{{Priority: limiter.Low}, {}, {Priority: limiter.High}, {Priority: limiter.Critical}}
	for _, name := range []string{"guard", "token_bucket"} {
		var shares [4]float64
		for seed := range uint64(seeds) {
			p := newPool(mustNew(t, bottlenecks()[name]), 100, 100*ms).seeded(seed)
			p.offer(1600, 10*sec, mix...)
			s := p.offer(1600, 20*sec, mix...)
			for i, req := range mix {
				shares[i] += s.share(req) / seeds
			}
		}
		if shares[0] > 0.05 || shares[1] < 0.4 || shares[2] < 0.99 || shares[3] < 0.999 {
			t.Errorf("%s: from low to critical, admitted %.4f", name, shares)
		}
	}
}

func TestAHeavyTenantCostsTheOthersLittle(t *testing.T) {
	testkit.Slow(t)
	// Ten tenants have 100/s each. Nine keep to it, and one sends ten times that.
	heavy := limiter.Request{Tenant: "heavy"}
	var polite []limiter.Request
	for i := range 9 {
		polite = append(polite, limiter.Request{Tenant: strconv.Itoa(i)})
	}
	share := func(s served) float64 {
		return (total(s) - s.admitted[heavy]) / (s.requests() - s.offered[heavy])
	}
	for name, params := range bottlenecks() {
		var mean, worst float64
		for seed := range uint64(seeds) {
			p := newPool(mustNew(t, params), 100, 100*ms).seeded(seed)
			alone := share(p.offer(900, 60*sec, polite...))
			lost := alone - share(p.offer(1900, 60*sec, append(slices.Repeat([]limiter.Request{heavy}, 10), polite...)...))
			mean, worst = mean+lost/seeds, max(worst, lost)
		}
		t.Logf("%s: the others lost %.2f%%, and %.2f%% at worst", name, 100*mean, 100*worst)
		if mean > 0.01 {
			t.Errorf("%s: want under 1%% lost", name)
		}
	}
}

func TestRankingRefusesNothingWellUnderTheRate(t *testing.T) {
	mix := []limiter.Request{{Priority: limiter.Critical}, {Tenant: "light"}, {Tenant: "heavy"}, {Tenant: "heavy"}, {Tenant: "heavy"}}
	for _, a := range []limiter.Algorithm{limiter.TokenBucket, limiter.FixedWindow, limiter.SlidingWindow} {
		for seed := range uint64(seeds) {
			p := newPool(mustNew(t, limiter.Params{Rule: quota(a, 1000, 60*sec)}), 10, ms).seeded(seed)
			if s := p.offer(8, 600*sec, mix...); total(s) < s.requests() {
				t.Errorf("%s, seed %d: admitted %v of %v at half the rate", a, seed, total(s), s.requests())
			}
		}
	}
}

func TestTrafficOfOneRankGetsTheWholeAllowance(t *testing.T) {
	for _, req := range []limiter.Request{{Priority: limiter.Low}, {Tenant: "only"}} {
		l := mustNew(t, bucket(1, 100))
		count := 0
		for !l.Check(req, 0).Refused() {
			count++
		}
		want(t, "admitted", count, 100)
	}
}
