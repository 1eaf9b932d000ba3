package limiter_test

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

func TestTimeGoingBackEarnsNothing(t *testing.T) {
	l := mustNew(t, bucket(100, 100))
	count := 0
	for i := range 1000 {
		now := 10*sec - time.Duration(i%2)*sec
		if i%7 == 6 {
			mustSwap(t, l, bucket(100, 100), now)
		}
		if allow(l, now) {
			count++
		}
	}
	want(t, "admitted", count, 100)
}

func TestZeroRateRefusesAndThenResumes(t *testing.T) {
	for _, a := range algorithms() {
		l := mustNew(t, limiter.Params{Rule: limiter.Rule{Algorithm: a, Burst: 1, Window: sec}})
		want(t, string(a)+" at rate zero", admitted(l, "", 1000, 0), 0)
		want(t, string(a)+" wait", l.Check(limiter.Request{}, 0).Wait, limiter.Forever)
		want(t, string(a)+" Allow", allow(l, 0), false)
		mustSwap(t, l, limiter.Params{Rule: quota(a, 100, sec)}, 0)
		want(t, string(a)+" as soon as its real limit arrives", allow(l, 0), true)
	}
}

func TestSimultaneousCallersGetExactlyTheLimit(t *testing.T) {
	race := func(try func() bool) int64 {
		var count atomic.Int64
		var wg sync.WaitGroup
		start := make(chan struct{})
		for range 200 {
			wg.Go(func() {
				<-start
				if try() {
					count.Add(1)
				}
			})
		}
		close(start)
		wg.Wait()
		return count.Load()
	}
	for _, a := range algorithms() {
		for _, keys := range []int{0, 10} {
			l := mustNew(t, limiter.Params{Rule: quota(a, 25, time.Hour), MaxKeys: keys})
			want(t, string(a), race(func() bool { return admitted(l, "k", 1, 0) == 1 }), 25)
		}
	}
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Unlimited: true}, Concurrency: 25})
	want(t, "concurrency", race(func() bool { _, v := l.Acquire(limiter.Request{}, 0); return !v.Refused() }), 25)
}

func TestBatchesNeverAdmitMoreThanTheBucketHolds(t *testing.T) {
	const burst = 100_000
	l := mustNew(t, bucket(1, burst))
	var count, spent atomic.Int64
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			for i := range burst / 2 {
				switch {
				case worker == 0 && i%1000 == 0:
					mustSwap(t, l, bucket(float64(1+i%3), burst), 0)
				case l.Spend():
					spent.Add(1)
					count.Add(1)
				case l.Allow(0):
					count.Add(1)
				}
			}
		})
	}
	wg.Wait()
	want(t, "admitted", count.Load(), burst)
	want(t, "counted", l.Stats(0).Requests[limiter.Admitted], burst)
	if spent.Load() < burst/2 {
		t.Errorf("only %d of %d were admitted without the time", spent.Load(), burst)
	}
}

func TestABatchHeldThroughAPauseGivesNoSecondBurst(t *testing.T) {
	l := mustNew(t, bucket(100, 10_000))
	for range 500 {
		allow(l, 0)
	}
	count := 0
	for allow(l, time.Hour) {
		count++
	}
	if count > 10_000 || count < 9_900 {
		t.Errorf("admitted %d after an hour idle, want the burst less at most 1%%", count)
	}
}

func TestSwapSettlesAtTheOldRate(t *testing.T) {
	for _, keys := range []int{0, 10} {
		with := func(p limiter.Params) limiter.Params { p.MaxKeys = keys; return p }
		l := mustNew(t, with(bucket(10, 100)))
		want(t, "burst", admitted(l, "k", 200, 0), 100)
		mustSwap(t, l, with(bucket(1000, 1000)), 2*sec)
		want(t, "two seconds at the old rate", admitted(l, "k", 2000, 2*sec), 20)
		mustSwap(t, l, with(bucket(10, 10)), 2*sec)
		want(t, "after a cut, a second at the new rate", admitted(l, "k", 100, 3*sec), 10)
	}
}

func TestChangingAlgorithmGrantsNothing(t *testing.T) {
	for _, from := range algorithms() {
		for _, to := range algorithms() {
			for _, keys := range []int{0, 10} {
				l := mustNew(t, limiter.Params{Rule: quota(from, 10, time.Hour), MaxKeys: keys})
				admitted(l, "k", 7, 0)
				mustSwap(t, l, limiter.Params{Rule: quota(to, 10, time.Hour), MaxKeys: keys}, 0)
				want(t, string(from+" to "+to), admitted(l, "k", 10, 0), 3)
			}
		}
	}
}

func TestRaisingAQuotaEndsARefusalAtOnce(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: quota(limiter.FixedWindow, 2, time.Hour)})
	for allow(l, sec) {
		continue
	}
	mustSwap(t, l, limiter.Params{Rule: quota(limiter.FixedWindow, 100, time.Hour)}, sec)
	want(t, "Allow", allow(l, sec), true)
	want(t, "the rest", admitted(l, "", 200, sec), 97)
}

func TestBadParamsAreRefusedWhole(t *testing.T) {
	l := mustNew(t, bucket(1, 5))
	for _, p := range []limiter.Params{
		bucket(math.NaN(), 100), bucket(math.Inf(1), 100), bucket(-1, 100), bucket(1, math.NaN()),
		{Rule: limiter.Rule{Algorithm: "other", Rate: 1, Burst: 100}},
		{Rule: limiter.Rule{Algorithm: limiter.FixedWindow, Rate: 100}},
		{Rule: limiter.Rule{Rate: 1, Burst: 100}, Target: -1},
		{Rule: limiter.Rule{Rate: 1, Burst: 100}, MaxKeys: 1, Exceptions: map[string]limiter.Rule{"k": {Rate: -1}}},
	} {
		if l.Swap(p, 0) == nil {
			t.Errorf("Swap(%+v) succeeded", p)
		}
	}
	want(t, "admitted", admitted(l, "", 100, 0), 5)
}

func TestBadCostsChargeNothing(t *testing.T) {
	for _, keys := range []int{0, 10} {
		l := mustNew(t, limiter.Params{Rule: quota(limiter.TokenBucket, 5, sec), MaxKeys: keys})
		for _, cost := range []float64{-1, math.NaN(), math.Inf(1), 6} {
			want(t, "reason", l.Check(limiter.Request{Cost: cost}, 0).Reason, limiter.BadCost)
			l.Settle(limiter.Request{}, math.NaN(), 0)
		}
		want(t, "admitted", admitted(l, "", 100, 0), 5)
	}
}

func TestACostAboveAShareOverdrawsAFullBucket(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Rate: 10, Burst: 10, MaxCost: 100}})
	want(t, "first", l.Check(limiter.Request{Cost: 50}, 0).Reason, limiter.Admitted)
	want(t, "wait for the second", l.Check(limiter.Request{Cost: 50}, 0).Wait, 5*sec)
}

func TestSettleChargesTheTrueCost(t *testing.T) {
	for _, a := range algorithms() {
		l := mustNew(t, limiter.Params{Rule: quota(a, 100, time.Hour), MaxKeys: 10})
		req := limiter.Request{Key: "k", Cost: 50}
		l.Check(req, 0)
		l.Settle(req, 10, 0)
		want(t, string(a)+" after a refund", admitted(l, "k", 20, 0), 20)
		l.Settle(limiter.Request{Key: "k"}, 61, 0)
		want(t, string(a)+" after a surcharge", admitted(l, "k", 100, 0), 10)
	}
}

func TestUndoRefundsAndKeepsCountersRising(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: quota(limiter.FixedWindow, 1, sec), Concurrency: 1})
	ticket, _ := l.Acquire(limiter.Request{}, 0)
	before := l.Stats(0).Requests[limiter.Admitted]
	l.Undo(&ticket, limiter.Request{}, 0, 0)
	want(t, "count", l.Stats(0).Requests[limiter.Admitted], before)
	_, v := l.Acquire(limiter.Request{}, 0)
	want(t, "reason", v.Reason, limiter.Admitted)
	want(t, "count", l.Stats(0).Requests[limiter.Admitted], 1)
}

func TestLeakyBucketSpacesRequests(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Algorithm: limiter.LeakyBucket, Rate: 10, Burst: 5}})
	for i := range 3 {
		want(t, "turn", l.Check(limiter.Request{MaxWait: 250 * ms}, 0), limiter.Verdict{
			Wait: time.Duration(i) * 100 * ms, Remaining: float64(4-i) + 1e-9, Reset: time.Duration(i+1) * 100 * ms,
		})
	}
	want(t, "past the caller's patience", l.Check(limiter.Request{MaxWait: 250 * ms}, 0).Reason, limiter.OverRate)
	want(t, "Allow, which cannot wait", allow(l, 299*ms), false)
	want(t, "Allow on its turn", allow(l, 300*ms), true)
}

func TestShadowCountsAndRefusesNothing(t *testing.T) {
	for _, keys := range []int{0, 10} {
		l := mustNew(t, limiter.Params{Rule: quota(limiter.TokenBucket, 1, time.Minute), MaxKeys: keys, Shadow: true, QueueSize: 5, QueueTimeout: time.Hour})
		for range 5 {
			want(t, "Allow", allow(l, 0), true)
			ticket, v := l.Acquire(limiter.Request{MaxWait: limiter.Forever}, 0)
			if v.Refused() || v.Wait != 0 || v.Shadowed != limiter.OverRate || ticket.Queued() {
				t.Errorf("Acquire = %+v", v)
			}
			l.Done(&ticket, 0)
		}
		stats := l.Stats(0)
		want(t, "would-be refusals", stats.Shadowed[limiter.OverRate], 9)
		want(t, "refusals", stats.Requests[limiter.OverRate], 0)
		want(t, "in flight", stats.InFlight, 0)
	}
}

func TestEndingATicketTwiceFreesOneSlot(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Unlimited: true}, Concurrency: 2})
	first, _ := l.Acquire(limiter.Request{}, 0)
	l.Acquire(limiter.Request{}, 0)
	l.Done(&first, ms)
	l.Done(&first, ms)
	l.Drop(&first, ms)
	want(t, "in flight", l.Stats(ms).InFlight, 1)
}

func TestHistogramBucketsHoldTheirBounds(t *testing.T) {
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Unlimited: true}})
	var now time.Duration
	for i := range limiter.Buckets {
		for _, latency := range []time.Duration{limiter.BucketBound(i), limiter.BucketBound(i) + 1} {
			ticket, _ := l.Acquire(limiter.Request{}, now)
			now += latency
			l.Done(&ticket, now)
		}
	}
	for i, n := range l.Stats(now).Latency.Counts {
		if edge := i == 0 || i == limiter.Buckets; edge && n != 1 || !edge && n != 2 {
			t.Errorf("bucket %d holds %d", i, n)
		}
	}
	if limiter.BucketBound(0) > ms || limiter.BucketBound(limiter.Buckets-1) < 2*time.Minute {
		t.Error("the buckets do not span targets from 2ms to 60s")
	}
}

func TestAdmittingDoesNotAllocate(t *testing.T) {
	single := mustNew(t, limiter.Params{Rule: quota(limiter.TokenBucket, 1e9, sec), Target: sec})
	keyed := mustNew(t, limiter.Params{Rule: quota(limiter.SlidingWindow, 1e9, sec), MaxKeys: 10})
	allocations := testing.AllocsPerRun(1000, func() {
		allow(single, 0)
		keyed.AllowKey("k", 0)
		ticket, _ := single.Acquire(limiter.Request{Tenant: "t", Priority: limiter.High}, 0)
		single.Done(&ticket, ms)
	})
	want(t, "allocations", allocations, 0)
}
