package adaptive

import (
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

const (
	// MeasureEvery is how often an Agent is stepped.
	MeasureEvery = 500 * time.Millisecond
	// tidyEvery steps, the limiter forgets the keys that it no longer needs.
	tidyEvery = int(time.Second / MeasureEvery)
	// The answers shown are refined for a while after each change of load. That alone is worth a
	// write to etcd only this long after the last.
	refineAfter = 4 * time.Second
)

// Agent is an agent's side of one policy. It owns the limiter, keeps it at this agent's share of the
// setting, measures its load, and says when that is worth reporting. Its times are the limiter's.
// It is not safe for concurrent use, although its limiter is.
type Agent struct {
	limiter    *limiter.Limiter
	findLedger func() ledger.Ledger

	orders Orders // the latest followed
	stored bool   // a report has been stored or lost since then, which may change the share
	fixed  bool   // the policy does not adapt

	share   share
	account account
	meter   meter
	guard   guardView
	report  wire.Load
	steps   int
	// reportedAt is when report last changed.
	reportedAt time.Duration
}

// Orders are what an agent is to enforce.
type Orders struct {
	// Setting is nil if there is no such policy. To change it, pass another: the Agent keeps the pointer.
	Setting *wire.Setting
	// Override is the zero value unless one is active.
	Override wire.Override
	// Partial are the active overrides for single keys and for low priorities.
	Partial []*wire.Override
	// Orphaned is how long there has been no controller. The rate holds for Grace and then eases to
	// the policy's own, or to none, so give new orders as this grows.
	Orphaned time.Duration
	// Skew is how far the wall clock is ahead of the limiter's time.
	Skew time.Duration
}

func (o *Orders) equal(other *Orders) bool {
	return o.Setting == other.Setting && o.Override == other.Override && slices.Equal(o.Partial, other.Partial) &&
		o.Orphaned == other.Orphaned && o.Skew == other.Skew
}

// Ready is what a step leaves for its caller to do.
type Ready struct {
	// Report asks for Agent.Report to be stored in etcd, and Agent.Stored to be called once it is.
	Report bool
	// Guard asks for Agent.Guard to be shown to operators.
	Guard bool
}

// NewAgent makes an Agent that admits everything until it has orders. It calls findLedger when it
// follows a policy with scope redis; a nil result leaves each decision to the policy's fallback.
func NewAgent(findLedger func() ledger.Ledger, now time.Duration) *Agent {
	l, _ := limiter.New(unlimited(), now) // these parameters are valid
	return &Agent{limiter: l, findLedger: findLedger, meter: meter{quiet: sleepAfter}}
}

func unlimited() limiter.Params { return limiter.Params{Rule: limiter.Rule{Unlimited: true}} }

// Limiter decides on the policy's requests. Only the Agent may change its parameters.
func (a *Agent) Limiter() *limiter.Limiter { return a.limiter }

// Follow brings the limiter into line with the orders. It reports false if there was nothing new to
// follow. After an error the limiter stays as it was.
func (a *Agent) Follow(o Orders, now time.Duration) (followed bool, err error) {
	if o.Orphaned <= Grace {
		o.Orphaned = 0 // it makes no difference yet
	}
	if o.equal(&a.orders) && !a.stored {
		return false, nil
	}
	a.orders, a.stored = o, false
	params := a.params(o)
	params.Skew = o.Skew
	if params.Shared != nil {
		params.Shared.Ledger = a.findLedger()
	}
	switch {
	case a.account.open:
		err = a.account.enforce(a.limiter, params, now)
	case !reflect.DeepEqual(&params, a.limiter.Params()):
		err = a.limiter.Swap(params, now)
	}
	return err == nil, err
}

// params is this agent's share of the setting, after easing and any override. Under a quota, the
// account then narrows it to the agent's part of what is left.
func (a *Agent) params(o Orders) limiter.Params {
	if o.Setting == nil {
		a.account.open = false
		return unlimited()
	}
	s, pinned := *o.Setting, !o.Override.Pin.IsZero()
	a.fixed, a.meter.guarded = s.Policy.Adapt == nil, s.Policy.Target() > 0
	if !a.fixed && s.HasRate() && o.Orphaned > Grace {
		setLimit(&s, ease(limit(&s), startLimit(&s.Policy), (o.Orphaned-Grace).Seconds()/easeTime.Seconds()))
	}
	if pinned {
		if s.Policy.Rate.IsZero() {
			s.Policy.Rate = o.Override.Pin
		}
		s.SetRate(o.Override.Pin.PerSecond())
	}
	part := 1.0
	if s.Policy.Shared() {
		if !s.Policy.Key.IsZero() {
			s.Census.Demand = 0 // an agent's demand says nothing about any one key, so split evenly
		}
		part = a.share.of(s.Census, s.Rate)
	}
	a.account.follow(&s, &a.share, part, pinned)
	params := s.Params(part)
	params.Shadow = params.Shadow || o.Override.Shadow
	wire.Impose(&params, &s.Policy, o.Partial)
	return params
}

// Step takes one measurement. busy is whether the limiter has been asked anything since the last.
// Call it every MeasureEvery, unless the Agent is Idle and not busy.
func (a *Agent) Step(busy bool, now time.Duration) Ready {
	a.meter.step(a.limiter, busy, now)
	ready := Ready{Report: a.updateReport(now)}

	shown := a.guard.shown
	if a.meter.stopped() {
		a.guard.rest(a.limiter.Params())
	} else {
		a.guard.follow(a.meter.stats.Guard)
	}
	ready.Guard = a.guard.shown != shown

	a.steps++
	if a.steps%tidyEvery == 0 && a.meter.stats.Keys > 0 { // without keys, Stats has done all that Tidy would
		a.limiter.Tidy(now)
	}
	return ready
}

// Idle reports whether Step has nothing to do until the next request or the next orders.
func (a *Agent) Idle() bool {
	return a.meter.asleep() && !a.report.Answers.Measured && !a.account.settling()
}

// updateReport adds to the meter's load the answers to show and any claim on a quota, and reports
// whether the result is news.
func (a *Agent) updateReport(now time.Duration) bool {
	load := a.meter.load
	load.Answers = a.meter.answers.follow(&a.meter.stats, now)
	// The meter cannot tell a trickle from nothing, and a share that followed it would refuse that trickle.
	if answers := load.Answers; a.account.open || a.fixed && load.Offered == 0 {
		load.Offered, load.Admitted, load.Throttled = answers.Admitted+answers.Throttled, answers.Admitted, answers.Throttled
	}
	if a.account.open {
		a.account.review(a.limiter, now)
	}
	if load.Answers == (wire.Answers{Measured: true}) && load.Offered == 0 {
		load.Answers = wire.Answers{} // an idle policy takes no more room in a report than it must
	}
	for _, rate := range []*float64{&load.Offered, &load.Admitted, &load.Throttled, &load.Answers.Admitted, &load.Answers.Throttled, &load.Answers.Refused} {
		*rate = shorten(*rate)
	}
	load.Claim = a.account.claim
	a.report.Claim.Counted = load.Claim.Counted // the controller knows what it has counted
	if load == a.report || onlyRefines(a.report, load) && now-a.reportedAt < refineAfter {
		return false
	}
	a.report, a.reportedAt = load, now
	return true
}

// onlyRefines reports whether next differs from a report in nothing but the rates of its answers, none of which starts or stops.
func onlyRefines(report, next wire.Load) bool {
	was, is := report.Answers, next.Answers
	next.Answers = was
	return next == report && was.Measured == is.Measured &&
		(was.Admitted == 0) == (is.Admitted == 0) && (was.Throttled == 0) == (is.Throttled == 0) && (was.Refused == 0) == (is.Refused == 0)
}

// shorten keeps four digits of a rate. The other thirteen are noise, and would be a fifth of what etcd stores.
func shorten(rate float64) float64 {
	if rate == 0 {
		return rate // as most are: every policy is stepped while any is busy
	}
	short, _ := strconv.ParseFloat(strconv.FormatFloat(rate, 'g', 4, 64), 64)
	return short
}

// Report is what the controller should know of this agent. Store it at the start, and then when Ready asks.
func (a *Agent) Report() wire.Load { return a.report }

// Stored records that etcd took a report at a revision or, if that is zero, that it may have lost
// them all. Call Follow afterwards, since the setting that counts a report can arrive before this news.
func (a *Agent) Stored(report wire.Load, revision int64) {
	a.stored = true
	if revision == 0 {
		a.share.lapse()
	} else {
		a.share.record(report, revision)
	}
}

// Leave is for an agent that is about to stop. It claims all that it has used of a quota, however
// little. Repeat it, for a while, until the controller has counted the claim.
func (a *Agent) Leave(now time.Duration) (ready Ready, counted bool) {
	var claim wire.Claim
	if a.account.open {
		a.account.read(a.limiter, now)
		a.account.claimOwn()
		claim = a.account.claim
	}
	ready.Report = claim.Total != a.report.Claim.Total
	a.report.Claim = claim
	return ready, claim.Counted >= claim.Total
}

// Guard is what operators should know of the limiter's guard: the zero value if there is none.
// It lags behind the guard, so that it seldom changes.
func (a *Agent) Guard() wire.Guard { return a.guard.shown }

// DescribeGuard is Guard without the lag, for a status that was just read. busy is as for Step.
func (a *Agent) DescribeGuard(status limiter.GuardStatus, busy bool) wire.Guard {
	if a.meter.stopped() && !busy {
		return atRest(guardRecord(status), a.limiter.Params())
	}
	return guardRecord(status)
}
