package limiter_test

import (
	"slices"
	"strconv"
	"testing"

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
	for name, params := range bottlenecks() {
		p := newPool(mustNew(t, params), 100, 100*ms)
		p.offer(500, 5*sec, critical, limiter.Request{}, limiter.Request{}, limiter.Request{}, limiter.Request{})
		s := p.offer(3000, 30*sec, critical, limiter.Request{}, limiter.Request{}, limiter.Request{}, limiter.Request{})
		t.Logf("%s: %.3f%% of critical admitted, %.0f/s in all, p99 %v", name, 100*s.share(critical), total(s)/30, s.p99())
		if s.share(critical) < 0.999 || total(s) < 0.75*30_000 {
			t.Errorf("%s: want 99.9%% of critical requests, with the capacity still in use", name)
		}
		if params.Target > 0 && s.p99() > params.Target {
			t.Errorf("%s: p99 is over the target", name)
		}
	}
}

func TestPrioritiesAreShedInOrder(t *testing.T) {
	mix := []limiter.Request{{Priority: limiter.Low}, {}, {Priority: limiter.High}, {Priority: limiter.Critical}}
	for _, name := range []string{"guard", "token_bucket"} {
		p := newPool(mustNew(t, bottlenecks()[name]), 100, 100*ms)
		p.offer(1600, 10*sec, mix...)
		s := p.offer(1600, 20*sec, mix...)
		if s.share(mix[0]) > 0.05 || s.share(mix[1]) < 0.4 || s.share(mix[2]) < 0.99 || s.share(mix[3]) < 0.999 {
			t.Errorf("%s: admitted %v of %v", name, s.admitted, s.offered)
		}
	}
}

func TestAHeavyTenantCostsTheOthersLittle(t *testing.T) {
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
		p := newPool(mustNew(t, params), 100, 100*ms)
		alone := share(p.offer(900, 60*sec, polite...))
		s := p.offer(1900, 60*sec, append(slices.Repeat([]limiter.Request{heavy}, 10), polite...)...)
		t.Logf("%s: the others got %.2f%% alone and %.2f%% beside it; %.0f/s in all", name, 100*alone, 100*share(s), total(s)/60)
		if share(s) < alone-0.01 {
			t.Errorf("%s: want under 1%% lost", name)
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
