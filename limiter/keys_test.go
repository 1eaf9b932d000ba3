package limiter_test

import (
	"math"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

func perKey(count float64, maxKeys int) limiter.Params {
	return limiter.Params{Rule: quota(limiter.TokenBucket, count, time.Minute), MaxKeys: maxKeys}
}

func flood(l *limiter.Limiter, from, to int, now time.Duration) (admitted int) {
	for i := from; i < to; i++ {
		if l.AllowKey(strconv.Itoa(i), now) {
			admitted++
		}
	}
	return admitted
}

func TestAFloodOfKeysDoesNotFreeAThrottledOne(t *testing.T) {
	for _, maxKeys := range []int{20, 5000} {
		l := mustNew(t, perKey(5, maxKeys))
		admitted(l, "a", 5, 0)
		want(t, "new keys admitted", flood(l, 0, 20_000, 0), 20_000)
		want(t, "the throttled key", l.AllowKey("a", 0), false)
		stats := l.Stats(0)
		want(t, "keys", stats.Keys, maxKeys)
		want(t, "evicted", stats.Evicted, uint64(20_001-maxKeys))
	}
}

func TestNewKeysShareAnAllowanceWhenEveryKeyIsThrottled(t *testing.T) {
	l := mustNew(t, perKey(1, 20))
	want(t, "the first keys", flood(l, 0, 20, 0), 20)
	want(t, "their second requests", flood(l, 0, 20, 0), 0)
	if n := flood(l, 20, 10_000, 0); n == 0 || n > 64 {
		t.Errorf("admitted %d keys past the cap, want one for each of the 64 shared allowances", n)
	}
	want(t, "the first keys again", flood(l, 0, 20, 0), 0)
	want(t, "overflowed", l.Stats(0).Overflowed, 10_000-20)
	want(t, "new keys a minute later", flood(l, 20_000, 20_020, time.Minute), 20)
}

func TestKeysKeepTheirOwnCountsAsTheTableGrows(t *testing.T) {
	l := mustNew(t, perKey(2, 1_000_000))
	var wg sync.WaitGroup
	for part := range 4 {
		wg.Go(func() {
			for round, expected := range []int{10_000, 10_000, 0} {
				want(t, "round "+strconv.Itoa(round), flood(l, part*10_000, (part+1)*10_000, 0), expected)
				mustSwap(t, l, limiter.Params{Rule: quota(algorithms()[2+round%2], 2, time.Minute), MaxKeys: 1_000_000}, 0)
			}
		})
	}
	wg.Wait()
	stats := l.Stats(0)
	want(t, "keys", stats.Keys, 40_000)
	if math.Abs(stats.RefusedKeys/40_000-1) > 0.2 {
		t.Errorf("estimated %v refused keys, want about 40000", stats.RefusedKeys)
	}
	want(t, "refused keys, later", l.Stats(2*time.Minute).RefusedKeys, 0)
}

func TestLoweringMaxKeysShrinksTheTable(t *testing.T) {
	l := mustNew(t, perKey(5, 10_000))
	flood(l, 0, 10_000, 0)
	mustSwap(t, l, perKey(5, 100), 0)
	flood(l, 10_000, 20_000, 0)
	for range 64 {
		l.Tidy(time.Minute)
	}
	want(t, "keys once idle", l.Stats(time.Minute).Keys, 0)
	flood(l, 0, 10_000, time.Minute)
	want(t, "keys", l.Stats(time.Minute).Keys, 100)
}

func TestKeysThatComeOnceDoNotShutNewOnesOut(t *testing.T) {
	const maxKeys = 10_000
	for _, algorithm := range algorithms() {
		l := mustNew(t, limiter.Params{Rule: quota(algorithm, 1, time.Hour), MaxKeys: maxKeys})
		want(t, "a key that asks twice", admitted(l, "a", 2, 0), 1)
		want(t, string(algorithm)+": new keys admitted", flood(l, 0, 3*maxKeys, 0), 3*maxKeys)
		want(t, "the throttled key", l.AllowKey("a", 0), false)
	}
}

func TestIdleKeysAreKeptForAMomentAndNoLonger(t *testing.T) {
	const perSecond = 10_000
	l := mustNew(t, limiter.Params{Rule: limiter.Rule{Rate: 1e6, Burst: 1}, MaxKeys: 1_000_000})
	for i := range 20 * perSecond {
		now := time.Duration(i) * sec / perSecond
		if i == perSecond {
			want(t, "keys after a second", l.Stats(now).Keys, perSecond)
		}
		l.AllowKey(strconv.Itoa(i), now)
	}
	if keys := l.Stats(20 * sec).Keys; keys > 3*perSecond {
		t.Errorf("%d idle keys are kept", keys)
	}
}

func TestATableIsFreedWhenItsPolicyLosesItsKeys(t *testing.T) {
	for _, next := range []limiter.Rule{quota(limiter.TokenBucket, 5, time.Minute), {Unlimited: true}} {
		before := heap()
		l := mustNew(t, perKey(5, 1_000_000))
		flood(l, 0, 100_000, 0)
		mustSwap(t, l, limiter.Params{Rule: next}, 0)
		if kept := heap() - before; kept > 500_000 {
			t.Errorf("%d bytes are kept", kept)
		}
		want(t, "keys", l.Stats(0).Keys, 0)
	}
}

func heap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestAMillionKeysTakeUnder40BytesEach(t *testing.T) {
	const keys = 1_000_000
	before := heap()
	l := mustNew(t, perKey(5, keys))
	flood(l, 0, keys, 0)
	if each := float64(heap()-before) / keys; each > 40 {
		t.Errorf("%.1f bytes a key", each)
	}
	want(t, "keys", l.Stats(0).Keys, keys)
}

func TestExceptions(t *testing.T) {
	p := perKey(5, 100)
	p.Exceptions = map[string]limiter.Rule{
		"partner": quota(limiter.TokenBucket, 50, time.Minute), "health": {Unlimited: true}, "abuser": {},
	}
	l := mustNew(t, p)
	for key, expected := range map[string]int{"other": 5, "partner": 50, "health": 100, "abuser": 0} {
		want(t, key, admitted(l, key, 100, 0), expected)
	}
	want(t, "reason", l.Check(limiter.Request{Key: "abuser"}, 0).Reason, limiter.Blocked)

	mustSwap(t, l, p, 0)
	want(t, "partner after a swap", admitted(l, "partner", 100, 0), 0)
	p.Exceptions = map[string]limiter.Rule{"other": quota(limiter.TokenBucket, 50, time.Minute)}
	mustSwap(t, l, p, 0)
	want(t, "a key that lost its exception", admitted(l, "partner", 100, 0), 0)
	want(t, "a key that gained one, less what it had used", admitted(l, "other", 100, 0), 45)
	want(t, "and a minute later", admitted(l, "other", 100, time.Minute), 50)
	want(t, "a key that was unblocked", admitted(l, "abuser", 100, time.Minute), 5)
}
