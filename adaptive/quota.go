package adaptive

import (
	"time"

	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	// Up to slowRate a second, an agent sees too few requests for its load to say what share it needs.
	slowRate = 2
	// An allowance that takes longRefill to come back outlasts deployments and shifts in traffic.
	longRefill = 10 * time.Minute
	// tolerance is the part of a limit's count that the fleet may leave unreported, or add to a small
	// burst. It is half of the 10% that the fleet may be out by.
	tolerance = 0.05
	// With roomEach requests of burst, an agent refuses 1% of random arrivals at 80% of its share.
	roomEach = 8
)

// quota is the allowance of a policy whose agents share what they have used, and not only the rate.
type quota struct {
	rate    float64       // a second
	size    float64       // a bucket's depth, or a window's count
	window  time.Duration // zero for a bucket
	windows rate.Meter    // knows where they end
	sliding bool
	burst   float64 // as the policy has it
	count   float64 // what the rate comes to in its period, or in a minute if that is longer
}

// quotaOf reports false for a policy whose agents share only the rate.
func quotaOf(s *wire.Setting) (quota, bool) {
	p := &s.Policy
	if !p.Shared() || p.Scope == policy.Redis || !p.Key.IsZero() || p.Adapt != nil || s.Rate <= 0 {
		return quota{}, false
	}
	rule := s.Params(1).Rule
	q := quota{rate: rule.Rate, size: rule.Capacity(), window: rule.Window, burst: rule.Burst, count: rule.Rate * max(p.Rate.Period, time.Minute).Seconds()}
	worthSharing := q.rate <= slowRate || q.size/q.rate >= longRefill.Seconds()
	switch rule.Algorithm {
	case limiter.LeakyBucket:
		return quota{}, false // it holds turns in a queue, which cannot be handed to another agent
	case limiter.FixedWindow, limiter.SlidingWindow:
		q.windows, q.sliding = rate.NewMeter(rule, 0), rule.Algorithm == limiter.SlidingWindow
		return q, worthSharing && q.window >= time.Minute
	}
	// A burst of one cannot be divided, nor passed around in the time between two requests.
	q.size = max(q.size, 1+min(tolerance*q.count, roomEach*float64(s.Census.Agents-1)))
	return q, worthSharing
}

// afterEdit is what stays spent under q of what was under old. A bucket that an edit shrinks
// keeps what it had left, rather than a debt that the new rate could take days to pay.
func (q quota) afterEdit(old quota, used float64) float64 {
	if q.window > 0 || q.rate == old.rate && q.burst == old.burst {
		return used
	}
	return max(0, used-max(0, old.size-q.size))
}

// advance gives what is still spent at a later time.
func (q quota) advance(s wire.Spent, now time.Duration) wire.Spent {
	then := time.Duration(s.At)
	if now <= then {
		return s
	}
	later := wire.Spent{At: int64(now)}
	switch {
	case q.window == 0:
		later.Used = max(0, s.Used-q.rate*(now-then).Seconds())
	case q.windows.SameWindow(then, now):
		later.Used, later.Before = s.Used, s.Before
	case q.sliding && q.windows.WindowsBetween(then, now) == 1:
		later.Before = s.Used
	}
	return later
}

// charge adds a cost that was admitted at some time, which may be before s.At.
func (q quota) charge(s wire.Spent, cost float64, at time.Duration) wire.Spent {
	s = q.advance(s, at)
	added := wire.Spent{Used: cost, At: int64(at)}
	if q.window > 0 {
		added = q.advance(added, time.Duration(s.At))
	}
	s.Used, s.Before = s.Used+added.Used, s.Before+added.Before
	return s
}

// taken is how much of the size s holds, at its own time.
func (q quota) taken(s wire.Spent) float64 {
	if !q.sliding {
		return s.Used
	}
	return s.Used + s.Before*(1-float64(time.Duration(s.At)%q.window)/float64(q.window))
}

// slice is what an agent with a share may have of what is left. Each agent may have a whole request
// for as long as the fleet has one, since nobody knows where the next will arrive.
func slice(left, share float64) float64 { return 1 + share*(left-1) }
