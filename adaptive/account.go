package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

const (
	// settleTime is long enough for what any agent admits to be measured, reported and counted. A census
	// raises an agent's slice only after it, since others may have spent what that census shows as left.
	settleTime = MeasureEvery + Tick + 500*time.Millisecond
	// newcomerShare is all that an agent takes before it is counted, since a hundred may be starting at once.
	newcomerShare = 0.01
	// An agent that is not counted after newcomerWait has no controller, and takes an even share.
	newcomerWait = 5 * time.Second
	// Under a share of trickle a second, an agent's load is too rough a guide to what it needs.
	trickle = 0.05
	// Demand at plainOverload times the rate leaves no share unused, though each load is only roughly known.
	plainOverload = 1.5
)

// account is an agent's part of a quota: its share of what the fleet has left, less what it has
// admitted that the census does not yet count.
type account struct {
	open bool // the policy has a quota. If not, the fields below only keep the agent's claims for when it has.

	quota  quota
	census wire.Census
	share  float64 // zero while the agent waits to be counted

	// skew turns the agent's time into the wall clock's, by which the fleet dates what it has spent.
	skew time.Duration

	opened   time.Duration // when it got its first grant
	admitted float64       // the limiter's running total, when last read
	own      wire.Spent    // admitted, and not yet claimed
	claim    wire.Claim
	grants   []grant // the latest is last, after those that still hold it down
}

// grant is what one census allowed an agent.
type grant struct {
	since   time.Duration
	share   float64
	spent   wire.Spent
	counted float64 // the part of the agent's claims that is in spent
}

// follow takes a new setting, and the agent's part of it. An account is open for as long as a controller
// keeps the fleet's. That is at the policy's rate, so under a pin the agents share only the pinned rate.
func (a *account) follow(s *wire.Setting, standing *share, part float64, pinned bool) {
	a.claim.Counted = standing.claimed
	q, isQuota := quotaOf(s)
	a.open = isQuota && s.Census.Spent.At != 0 && !pinned
	if !a.open {
		a.grants = nil
		return
	}
	if standing.counted == 0 {
		part = 0
	}
	a.own.Used = q.afterEdit(a.quota, a.own.Used)
	a.quota, a.census, a.share = q, s.Census, part
}

// read brings own up to date, and returns how much of the limiter's allowance is taken.
func (a *account) read(l *limiter.Limiter, now time.Duration) float64 {
	admitted, taken := l.Usage(now)
	now += a.skew
	if a.quota.window > 0 {
		a.own = a.quota.advance(a.own, now)
	}
	// A bucket's refill pays off the agent's part of the fleet's debt first, and then its own.
	a.own.Used = min(a.own.Used+admitted-a.admitted, taken)
	// A refund of what was already claimed is set against the agent's next requests.
	refundable := a.quota.advance(a.census.Spent, now).Used + a.claim.Total - a.claim.Counted
	a.own.Used = max(a.own.Used, -refundable)
	a.own.At, a.admitted = int64(now), admitted
	return taken
}

// spentUnder is the agent's part of what the fleet has spent, plus all that the grant does not count.
func (a *account) spentUnder(g grant, now time.Duration) wire.Spent {
	now += a.skew
	fleet := a.quota.advance(g.spent, now)
	mine := wire.Spent{Used: g.share*fleet.Used + a.own.Used, Before: g.share*fleet.Before + a.own.Before, At: int64(now)}
	return a.quota.charge(mine, a.claim.Total-g.counted, min(now, time.Duration(a.claim.At)))
}

// leftUnder is how much more the agent may admit under a grant.
func (a *account) leftUnder(g grant, now time.Duration) float64 {
	return slice(a.quota.size, g.share) - a.quota.taken(a.spentUnder(g, now))
}

// enforce gives the limiter the agent's slice. The rest of params is kept.
func (a *account) enforce(l *limiter.Limiter, params limiter.Params, now time.Duration) error {
	if len(a.grants) == 0 {
		a.opened = now
	}
	a.skew = params.Skew
	a.read(l, now)
	a.noteGrant(now)
	latest := a.grants[len(a.grants)-1]
	offered := a.leftUnder(latest, now)
	left := offered
	for _, g := range a.grants {
		left = min(left, a.leftUnder(g, now))
	}
	left = max(left, min(1, offered)) // one request is within the bound, and so need not wait

	size := slice(a.quota.size, latest.share)
	params.Rule.Rate, params.Rule.Burst = a.quota.rate*latest.share, size
	if a.quota.window > 0 {
		params.Rule.Rate = size / a.quota.window.Seconds()
	}
	spent := a.spentUnder(latest, now)
	return l.SwapUsed(params, limiter.Used{Current: spent.Used + offered - left, Before: spent.Before, AsOf: a.admitted}, now)
}

// noteGrant records what the census now allows, and forgets the grants that have been replaced for settleTime.
func (a *account) noteGrant(now time.Duration) {
	next := grant{share: a.share, spent: a.census.Spent, counted: a.claim.Counted}
	even := 1 / float64(a.census.Agents+1)
	switch {
	case a.share > 0: // a census has counted the agent
	case a.census.Agents == 0 && a.census.Idle > 0:
		next.share = 1 / float64(a.census.Idle)
	case now-a.opened < newcomerWait:
		next.share = newcomerShare * even
	default:
		next.share = even
	}
	if len(a.grants) > 0 {
		next.since = a.grants[len(a.grants)-1].since
	}
	if len(a.grants) == 0 || next != a.grants[len(a.grants)-1] {
		next.since = now
		a.grants = append(a.grants, next)
	}
	for len(a.grants) > 1 && now-a.grants[1].since >= settleTime {
		a.grants = a.grants[1:]
	}
}

// settling reports whether time alone will change the agent's slice.
func (a *account) settling() bool {
	awaitsCount := a.share == 0 && time.Duration(a.own.At)-a.skew-a.opened < newcomerWait
	return a.open && (len(a.grants) > 1 || awaitsCount)
}

// review raises a slice that has settled, and claims what the agent has admitted if that is worth a write.
func (a *account) review(l *limiter.Limiter, now time.Duration) {
	if a.settling() {
		_ = a.enforce(l, *l.Params(), now) // these parameters were valid, and a slice keeps them so
	}
	taken := a.read(l, now)
	lump := max(1, tolerance*a.quota.count/float64(max(1, a.census.Agents)))
	if a.own.Used >= math.Floor(lump) || a.runningOut(l.Params().Rule.Capacity(), taken) {
		a.claimOwn()
	}
}

// runningOut reports whether a claim would bring the agent more, from those that have it to spare.
func (a *account) runningOut(size, taken float64) bool {
	if a.census.Agents == 1 || a.own.Used <= 0 {
		return false
	}
	if a.quota.window > 0 {
		return size-taken < max(1, a.own.Used)
	}
	// Under overload every share of a bucket's refill is in use, so nobody has any.
	overloaded := a.census.Demand > plainOverload*a.quota.rate && a.share*a.quota.rate > trickle
	return size-taken < max(1, size/4) && !overloaded
}

// claimOwn asks the controller to count what the agent has admitted. It waits until the last claim is
// counted, so that an agent with no controller does not pile up old ones.
func (a *account) claimOwn() {
	if a.claim.Counted == a.claim.Total && a.own.Used > 0 {
		a.claim.Total += a.own.Used
		a.claim.At, a.own.Used = a.own.At, 0
	}
}
