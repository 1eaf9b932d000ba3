package limiter_test

import (
	"testing"
	"time"

	"github.com/flyball/flyball/internal/keyid"
	"github.com/flyball/flyball/limiter"
)

func overriding(p limiter.Params, key string, rule limiter.Rule) limiter.Params {
	p.Overrides = keyid.NewMap("api", map[keyid.ID]limiter.Rule{keyid.Of("api", key): rule})
	return p
}

func TestABlockRefusesOneKeyAndKeepsItsCount(t *testing.T) {
	p := limiter.Params{Rule: quota(limiter.FixedWindow, 5, time.Hour), MaxKeys: 10}
	l := mustNew(t, p)
	admitted(l, "ann", 2, 0)
	mustSwap(t, l, overriding(p, "ann", limiter.Rule{}), 0)
	want(t, "TryKey", l.TryKey("ann", 0), limiter.Blocked)
	_, v := l.Acquire(limiter.Request{Key: "ann"}, 0)
	want(t, "Acquire", v, limiter.Verdict{Reason: limiter.Blocked, Wait: limiter.Forever})
	want(t, "another key", admitted(l, "bob", 9, 0), 5)
	want(t, "counted", l.Stats(0).Requests[limiter.Blocked], 2)
	mustSwap(t, l, p, 0)
	want(t, "afterwards", admitted(l, "ann", 9, 0), 3)
}

func TestABlockBeatsAnExemptionButNotAShadow(t *testing.T) {
	p := overriding(bucket(1, 1), "ann", limiter.Rule{})
	p.MaxKeys, p.Exceptions = 10, map[string]limiter.Rule{"ann": {Unlimited: true}}
	l := mustNew(t, p)
	want(t, "exempt", l.TryKey("ann", 0), limiter.Blocked)
	p.Shadow = true
	mustSwap(t, l, p, 0)
	v := l.Check(limiter.Request{Key: "ann"}, 0)
	want(t, "in shadow", [2]limiter.Reason{v.Reason, v.Shadowed}, [2]limiter.Reason{limiter.Admitted, limiter.Blocked})
}

func TestAShedRefusesLowerPrioritiesAndChargesNothing(t *testing.T) {
	for _, keys := range []int{0, 10} {
		p := bucket(1, 100)
		p.MaxKeys, p.QueueSize, p.QueueTimeout = keys, 5, sec
		l := mustNew(t, p)
		allow(l, 0) // so that there may be a batch
		p.ShedBelow = new(limiter.High)
		mustSwap(t, l, p, 0)
		for range 2 {
			want(t, "Spend", l.Spend(), false)
			want(t, "Try", l.Try(0), limiter.Shed)
		}
		ticket, v := l.Acquire(limiter.Request{Priority: limiter.Low, MaxWait: sec}, 0)
		want(t, "low", v.Reason, limiter.Shed)
		want(t, "queued", ticket.Queued(), false)
		want(t, "left for high", int(l.Check(limiter.Request{Priority: limiter.High}, 0).Remaining), 98)
		want(t, "counted", l.Stats(0).Requests[limiter.Shed], 3)
	}
}
