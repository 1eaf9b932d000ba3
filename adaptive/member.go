package adaptive

import (
	"cmp"
	"math"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

const (
	// MeasureEvery is how often an agent calls Member.Measure.
	MeasureEvery = 500 * time.Millisecond

	// A change in load is worth a write to etcd when it is this large and is not chance.
	materialChange = 0.1
	materialSigmas = 4.5
	// evenShare of a fleet's rate is split evenly, so that an idle agent can serve its first requests.
	evenShare = 0.02
	// An agent whose guard refuses could use about this much more than it admits, were capacity to return.
	usableHeadroom = 1.3
	// leastKept of its share stays with an agent that is cut off, since a rate of zero would never refill.
	leastKept = 1e-9
)

// Member is an agent's side of the loop for one policy: it measures load, decides when that is
// worth reporting, and works out the agent's share of each setting. The zero value is ready to use.
// It is not safe for concurrent use.
type Member struct {
	history []totals // oldest first
	load    wire.Load
	guarded bool // the policy has a p99 objective

	reports []report
	counted float64 // the share when a census last counted this agent
	lapsed  bool    // etcd may have dropped it since
	held    float64 // the part of the rate that missing agents held at that census

	fixed                                  bool // the policy does not adapt
	answered, admitted, throttled, refused gauge
	account                                account
	told                                   wire.Load // what Report last returned
	hasQuota                               bool      // the account is in use
}

type totals struct {
	at       time.Duration
	requests float64
	cost     wire.Load
}

type report struct {
	revision int64
	demand   float64
	claimed  float64
}

// Measure takes the limiter's running totals. It returns the load to report, and whether that
// differs from what it last returned. Steady traffic, however noisy, does not.
func (m *Member) Measure(stats *limiter.Stats, now time.Duration) (load wire.Load, changed bool) {
	latest := totals{at: now}
	for r, cost := range stats.Cost {
		if reason := limiter.Reason(r); reason != limiter.Blocked && reason != limiter.BadCost {
			latest.requests += float64(stats.Requests[r] + stats.Shadowed[r])
			latest.cost.Offered += cost
		}
	}
	latest.cost.Admitted, latest.cost.Throttled = stats.Cost[limiter.Admitted], stats.Cost[limiter.OverRate]+stats.AwaitedRate
	const longest = 64 // measurements: half a minute
	m.history = append(m.history[max(0, len(m.history)-longest):], latest)

	// Short spans catch a surge at once; long ones catch a drift, and correct a hasty report.
	for span := 2; span < len(m.history); span *= 2 {
		load, sigma := between(m.history[len(m.history)-1-span], latest, m.load.Offered)
		load.Timed = m.guarded && load.Throttled > 0 && stats.Latency.Sum > 0
		// A trickle of refusals is too small a change to be material, but its end must be heard.
		ended := span == longest && m.load.Throttled > 0 && load.Throttled == 0
		if ended || material(m.load, load, sigma) {
			m.load = load
			m.history = append(m.history[:0], latest)
			return load, true
		}
	}
	return m.load, false
}

// between gives the mean load from a to b, and its standard error were arrivals random at the
// greater of that rate and the expected one.
func between(a, b totals, expected float64) (load wire.Load, sigma float64) {
	seconds := (b.at - a.at).Seconds()
	if seconds <= 0 {
		return wire.Load{}, math.Inf(1)
	}
	load = wire.Load{
		Offered:   max(0, b.cost.Offered-a.cost.Offered) / seconds,
		Admitted:  max(0, b.cost.Admitted-a.cost.Admitted) / seconds,
		Throttled: max(0, b.cost.Throttled-a.cost.Throttled) / seconds,
	}
	unit := 1.0
	if requests := b.requests - a.requests; requests > 0 {
		unit = load.Offered * seconds / requests
	}
	return load, math.Sqrt(max(load.Offered, expected) * unit / seconds)
}

func material(old, load wire.Load, sigma float64) bool {
	differs := func(a, b, scale, sigma float64) bool {
		return math.Abs(a-b) > max(materialChange*scale, materialSigmas*sigma)
	}
	offered, admitted := max(old.Offered, load.Offered), max(old.Admitted, load.Admitted)
	if offered == 0 {
		return false
	}
	noise := func(part float64) float64 { return sigma * math.Sqrt(part/offered) }
	throttled := max(old.Throttled, load.Throttled)
	if old.Shedding() != load.Shedding() && differs(old.Shed(), load.Shed(), admitted, noise(max(old.Shed(), load.Shed()))) {
		return true
	}
	return differs(old.Offered, load.Offered, offered, sigma) ||
		old.Throttled > 0 && !old.Timed && load.Timed ||
		differs(old.Admitted, load.Admitted, admitted, noise(admitted)) ||
		// The controller must hear when the rate starts or stops holding demand back.
		min(old.Throttled, load.Throttled) == 0 && differs(old.Throttled, load.Throttled, offered/10, noise(throttled))
}

// Reported records that a load was stored at an etcd revision.
func (m *Member) Reported(load wire.Load, revision int64) {
	if n := len(m.reports); n > 0 && revision <= m.reports[n-1].revision {
		m.reports = nil // etcd was restored
	}
	const kept = 16
	if len(m.reports) == kept {
		// Keep the oldest: with the controller down it is the one that was counted.
		m.reports = append(m.reports[:1], m.reports[2:]...)
	}
	m.reports = append(m.reports, report{revision, demand(load), load.Claim.Total})
}

// Lapsed records that etcd may have lost the reports. A census taken since may leave out most of the
// fleet, so the agent keeps its share until one counts its next report.
func (m *Member) Lapsed() { m.reports, m.lapsed = nil, true }

// Params is what the agent should enforce, given the setting, the override (the zero value unless
// one is active) and how long there has been no controller. Without one the rate holds for Grace
// and then eases to the policy's own, or to none, so call it again as that time grows.
func (m *Member) Params(s wire.Setting, o wire.Override, orphaned time.Duration) limiter.Params {
	m.guarded = s.Policy.Target() > 0
	m.fixed = s.Policy.Adapt == nil
	if s.Policy.Adapt != nil && s.HasRate() && orphaned > Grace {
		setLimit(&s, ease(limit(&s), startLimit(&s.Policy), (orphaned-Grace).Seconds()/easeTime.Seconds()))
	}
	if !o.Pin.IsZero() {
		if s.Policy.Rate.IsZero() {
			s.Policy.Rate = o.Pin
		}
		s.SetRate(o.Pin.PerSecond())
	}
	share := 1.0
	if s.Policy.Shared() {
		if !s.Policy.Key.IsZero() {
			s.Census.Demand = 0 // an agent's demand says nothing about any one key, so split evenly
		}
		share = m.share(s.Census, s.Rate)
	}
	m.followQuota(&s, share, !o.Pin.IsZero())
	params := s.Params(share)
	params.Shadow = params.Shadow || o.Shadow
	return params
}

// share uses only the report that the census counted, so the fleet's shares add up to one
// however stale the census is.
func (m *Member) share(c wire.Census, rate float64) float64 {
	for len(m.reports) > 1 && m.reports[1].revision <= c.Revision {
		m.reports = m.reports[1:]
	}
	if len(m.reports) == 0 || m.reports[0].revision > c.Revision || c.Agents == 0 {
		share := cmp.Or(m.counted, 1/float64(c.Agents+c.Missing+1))
		if m.lapsed {
			share *= max(leastKept, 1-m.held)
		}
		return share
	}
	m.counted, m.held, m.lapsed = split(c, rate, m.reports[0].demand), c.Held, false
	m.account.claim.Counted = max(m.account.claim.Counted, m.reports[0].claimed)
	return m.counted
}

// split is the share of an agent whose demand the census counts.
func split(c wire.Census, rate, demand float64) float64 {
	agents := float64(c.Agents)
	if c.Demand == 0 {
		return 1 / agents
	}
	// Spare rate is split half evenly and half by demand: an idle agent can take a sudden load,
	// and a busy one has room for its larger swings.
	even := evenShare
	if rate > c.Demand {
		even = max(even, (1-c.Demand/rate)/2)
	}
	return min(1, even/agents+(1-even)*demand/c.Demand)
}

// demand is the part of a rate that an agent could put to use. Counting what its guard would refuse
// anyway would take rate from the agents that have room.
func demand(l wire.Load) float64 {
	if l.Shedding() {
		return min(l.Offered, usableHeadroom*l.Admitted+1)
	}
	return l.Offered
}

// Tally adds up the agents' reports for one policy. The zero value has none.
type Tally struct {
	Census wire.Census
	// Total is the whole fleet's load, and Busiest that of the agent which admits most.
	Total, Busiest wire.Load
	// Shown is the whole fleet's load as operators are told it.
	Shown wire.Load

	untimed bool // some agent is throttled and has no guard at work
}

// Add counts one agent's load, stored at an etcd revision.
func (t *Tally) Add(load wire.Load, revision int64) {
	t.Total.Offered += load.Offered
	t.Total.Admitted += load.Admitted
	t.Total.Throttled += load.Throttled
	shown := load.Shown()
	t.Shown.Offered += shown.Offered
	t.Shown.Admitted += shown.Admitted
	t.Shown.Throttled += shown.Throttled
	t.untimed = t.untimed || load.Throttled > 0 && !load.Timed
	if load.Admitted >= t.Busiest.Admitted {
		t.Busiest = load
	}
	t.Census = wire.Census{Agents: t.Census.Agents + 1, Demand: t.Census.Demand + demand(load), Revision: max(t.Census.Revision, revision)}
}
