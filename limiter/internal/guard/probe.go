package guard

import (
	"math"
	"time"
)

const (
	// The queue is given drainLength latencies to drain.
	drainLength = 1.5
	// A cohort has at least cohortCount requests, and up to widestCohort times that if latencies vary.
	cohortCount, widestCohort = 5, 4
	// It is admitted over cohortLength latencies, unless earlyCount answers already show a slower service.
	cohortLength, earlyCount = 1.3, 2
	// The cap stays down for holdLength latencies more, since on shared cores a refill would slow the cohort.
	holdLength = 0.8
	// Requests that hang, or are dropped, are never answered. A probe ends after longestProbe latencies or targets.
	longestProbe = 4
)

// probe is a short spell with the cap under the knee. The first requests admitted in it are its
// cohort, whose latencies are taken to have no queue in them. All of the cohort is waited for, even
// after the cap has gone back up, since the first to finish are the quickest.
type probe struct {
	next   time.Duration // when to consider another
	serial uint32        // of the latest, from 1

	stage       probeStage
	cap         float64
	began       time.Duration
	first, last time.Duration // when the cohort was admitted
	sent        float64
	cohort      moments // those that have been answered
}

type probeStage uint8

const (
	noProbe   probeStage = iota
	enlisting            // requests join the cohort
	awaiting             // the cohort is complete, but not all answered
)

// bystander is the serial number of a request that was admitted during a probe, but not into its cohort.
const bystander = math.MaxUint32

func (p *probe) begin(limit float64, at time.Duration) {
	*p = probe{serial: p.serial%(bystander-1) + 1, stage: enlisting, cap: limit, began: at}
}

func (p *probe) abandon() { *p = probe{next: p.next, serial: p.serial} }

// enlist gives a request that is admitted during a probe its serial number. A high priority may be
// admitted over the cap, and must not join the cohort while the queue is still draining.
func (g *Guard) enlist(now time.Duration) (serial uint32) {
	p := &g.probe
	draining := float64(g.waiting()) > p.cap && (now-p.began).Seconds() < drainLength*g.service.latency
	if p.stage != enlisting || draining {
		return bystander
	}
	if p.sent == 0 {
		p.first = now
	}
	p.sent++
	p.last = now
	return p.serial
}

func (p *probe) sample(place Place, latency float64) {
	if p.stage != noProbe && place.probe == p.serial {
		p.cohort.add(latency)
	}
}

// latency is the unit of a probe's length. Its first answers are too quick to go by alone.
func (p *probe) latency(b *baseline) float64 {
	if p.cohort.count == 0 {
		return b.value
	}
	return max(p.cohort.mean(), min(b.value, 2*p.cohort.mean()))
}

// complete reports whether the cohort has all the requests that it needs.
func (p *probe) complete(b *baseline, now time.Duration) bool {
	if p.cohort.count == 0 {
		return false
	}
	wanted := cohortCount * min(max(b.spread()*b.spread(), 1), widestCohort)
	slower := p.cohort.count >= earlyCount && p.cohort.mean() > b.value && b.differs(p.cohort)
	return slower || p.sent >= wanted && (now-p.first).Seconds() >= cohortLength*p.latency(b)
}

// followProbe closes the cohort, lets the cap back up and takes the result, each when its time has come.
func (g *Guard) followProbe(now time.Duration) {
	p, b := &g.probe, &g.service.baseline
	if p.stage == noProbe {
		return
	}
	if p.complete(b, now) {
		p.stage = awaiting
	}
	latency, lasted := p.latency(b), now-p.began
	answered := p.stage == awaiting && p.cohort.count == p.sent
	over := answered || lasted.Seconds() > longestProbe*max(g.target, g.service.latency, latency)
	held := p.stage == awaiting && (now-p.last).Seconds() > holdLength*latency
	if g.state == Probing && (over || held) {
		g.state = Overloaded
		g.round.start = min(g.round.start+lasted, now) // the round goes on where it left off
		g.demand.refusedAt = min(g.demand.refusedAt+lasted, now)
		p.next = now + min(lasted, soon*g.gridStep()) // a very slow service must not always be in a probe
		g.move(now)
	}
	if over {
		if p.cohort.count > 0 {
			g.service.probed(p.cohort)
		}
		p.abandon()
		g.move(now)
	}
}
