package guard

import "time"

const (
	// hungAfter is how many targets may pass with nothing admitted. Only answers move the cap, so
	// requests that hang would otherwise shut out all others for good.
	hungAfter = 10
	// longestSample, in targets, stops one request that hung for an hour from outweighing the next thousands.
	longestSample = 100
	// lateMemory is how many answers the count of late ones looks back over: those of a 99th percentile.
	lateMemory = 100
	// refillWeight is how much of a crowd that formed after a request's admission counts towards its
	// latency. Without it, the refill after a probe or a raise reads as a loss of throughput.
	refillWeight = 0.7
)

// Config is what a Guard is asked to do. The zero value turns it off.
type Config struct {
	// Target is the latency that 99% of requests should beat.
	Target time.Duration
	// Streams says that Target is for the time to a first token, after which a request stays as a stream.
	Streams bool
	// Budget, when set and less than Target, is what the guard aims under while overloaded.
	Budget time.Duration
	// Shadow says that the guard's refusals have no effect.
	Shadow bool
	// Skew is how far the wall clock, which lines up a fleet's probes, is ahead of the Guard's time.
	Skew time.Duration
}

// Guard caps the requests in flight under one policy. The zero value is off, and only counts them.
// It is not safe for concurrent use. Time must never go backwards.
type Guard struct {
	target, budget float64 // in seconds, as are all latencies in this package
	skew           time.Duration

	state  State
	reason Reason
	cap    float64
	// While a deep cut in the cap drains, cutFrom is what was in flight before it. Otherwise it is zero.
	cutFrom float64
	cutAt   time.Duration

	inFlight   int // streams are not among them, but in the batch
	bulk       int // the sum of their Bulk
	excess     int // in shadow mode, how many of those would not be in flight under enforcement
	admittedAt time.Duration
	drainedAt  time.Duration // when there was last no queue
	late       float64       // of the last lateMemory answers

	service   service
	round     round
	demand    demand
	arrivals  arrivals
	flow      flow
	probe     probe
	neighbour neighbour
	batch     batch
}

// Place is what the Guard knew when it admitted a request.
type Place struct {
	crowd      float32 // in flight, itself included, in requests of the usual size
	others     int32   // in flight under the neighbours
	probe      uint32  // the serial number of the probe that admitted it, or zero
	turn       uint32  // in a model server's line
	departures uint32  // before it
}

// Configure takes effect at once. What has been learned of the service is kept, unless the guard is
// turned off or is to time something else. Which answers were late is forgotten with the target that they missed.
func (g *Guard) Configure(c Config, now time.Duration) {
	if c.Target == 0 || g.target == 0 || c.Streams != g.batch.on {
		g.neighbour.quit()
		*g = Guard{inFlight: g.inFlight, bulk: g.bulk, flow: g.flow, admittedAt: now, drainedAt: now, round: round{start: now},
			neighbour: g.neighbour, batch: batch{on: c.Streams, streams: g.batch.streams, line: line{turn: g.batch.line.turn, behind: g.inFlight}}}
	}
	if c.Target == 0 {
		return
	}
	if c.Target.Seconds() != g.target {
		g.late = 0
		g.service.baseline.forgetMisses()
	}
	g.skew = c.Skew
	g.target, g.budget = c.Target.Seconds(), c.Target.Seconds()
	if c.Budget > 0 {
		g.budget = min(g.budget, c.Budget.Seconds())
	}
	switch {
	case c.Shadow:
		g.state, g.batch.ceiling = Observing, 0
		g.probe.abandon()
		g.neighbour.quit()
	case g.state == Observing:
		g.state, g.excess = Calm, 0
	}
	g.enrol()
	g.move(now)
}

// Admits decides on a request, which may go headroom past the cap or, if that is negative, must
// stop short of it. The Guard must be on. Call Enter if the request does go ahead.
func (g *Guard) Admits(headroom float64, now time.Duration) bool {
	if g.shedding() {
		g.advance(now)
		g.demand.offer(g.service.throughput(), g.target)
		g.considerProbe(now)
	}
	if g.neighbour.member != nil {
		g.mindNeighbours(now)
	}
	if g.batch.on {
		g.presumeRead(now)
	}
	if g.batch.ceiling > 0 && !g.batchAdmits(headroom, now) {
		return false
	}
	if !g.hasRoom(headroom, now) {
		g.refuse(now)
		return false
	}
	g.admittedAt = now
	if g.state != Probing {
		g.demand.admit(g.cap)
	}
	return true
}

func (g *Guard) hasRoom(headroom float64, now time.Duration) bool {
	counted := max(0, g.waiting()-g.excess)
	switch {
	case counted == 0 || g.load(counted) < g.cap+headroom:
		return true
	case g.Calm() && !g.service.queueing() && !g.burnt() && counted <= g.arrivals.since(now-g.patience()):
		return true // they are many, but none has had time to be slow
	case g.batch.blind():
		return true // with no first tokens, the cap would never grow
	}
	return (now - g.admittedAt).Seconds() > hungAfter*max(g.target, g.service.latency)
}

// refuse counts a refusal against whatever set the cap. Those of a probe or for a neighbour say
// nothing of this policy's load.
func (g *Guard) refuse(now time.Duration) {
	switch g.reason {
	case Probe:
	case Neighbour:
		g.neighbour.restraint.refuse(now)
	default:
		g.round.refused++
		g.demand.refuse(g.cap, now)
		if g.state == Calm && g.demand.refused > overloadShare {
			g.overload(now)
		}
	}
}

// Enter puts a request in flight. An excess request is one that only shadow mode let through.
func (g *Guard) Enter(excess bool, now time.Duration) Place {
	g.inFlight++
	p := Place{departures: g.flow.departures}
	if g.batch.on {
		p.turn = g.batch.line.join()
	}
	waiting := g.waiting()
	p.crowd = float32(g.load(waiting))
	if g.target == 0 {
		return p
	}
	g.flow.enter(waiting-1, g.target, now)
	if float64(waiting-1) <= g.service.knee {
		g.drainedAt = now
	}
	if now >= g.arrivals.nextMark {
		g.arrivals.mark(now, g.patience())
	}
	if excess {
		g.excess++
	} else {
		g.arrivals.count++
	}
	if g.state == Probing {
		p.probe = g.enlist(now)
	}
	if g.neighbour.member != nil {
		p.others = g.neighbour.entered(g.inFlight, now)
	}
	return p
}

// Leave takes a request out of flight, for good or until Return.
func (g *Guard) Leave(now time.Duration) {
	g.inFlight--
	g.flow.departures++
	// Whichever request it was, enforcement would have had one finish, if it had any left.
	g.excess = min(g.excess, g.inFlight)
	waiting := float64(g.waiting())
	if waiting <= g.service.knee {
		g.drainedAt = now
	}
	if waiting <= g.cap {
		g.cutFrom = 0
	}
	if g.neighbour.member != nil {
		g.neighbour.left(g.inFlight)
	}
}

// Return puts a request back in flight after Leave.
func (g *Guard) Return() {
	g.inFlight++
	if n := &g.neighbour; n.member != nil {
		n.all.share(n.member, g.inFlight)
	}
}

// Sample takes the latency of a request that has left.
func (g *Guard) Sample(p Place, took, now time.Duration) {
	if g.target == 0 {
		return
	}
	latency := float64(took) * 1e-9
	if longest := longestSample * g.target; latency > longest {
		latency = longest
	}
	quiet := g.service.answered(latency, p, g.waiting())
	if quiet {
		g.service.baseline.judge(latency > g.target)
	}
	if g.neighbour.member != nil {
		g.judgeNeighbours(p, latency, now)
	}
	if p.probe != 0 || g.state == Probing {
		g.probe.sample(p, latency)
		g.followProbe(now)
		return
	}
	g.late = fade(g.late, lateMemory)
	if latency > g.service.reach {
		g.late++
	}
	crowd := float64(p.crowd)
	if g.state == Overloaded {
		if g.reason == Late && crowd <= g.cap+1 {
			g.service.learnTail(latency, g.budget)
		}
		g.round.idle += max(0, 1-(crowd-1)/max(g.service.knee, 1))
		crowd += refillWeight * max(0, min(g.load(g.waiting()+1), g.cap)-crowd)
	}
	explained := g.flow.explained(p)
	// A model server's crowd goes by prompts' sizes, of which a count says nothing. And a service's first
	// answers have no departures before them, however many it works on at once ("start-overloaded").
	if g.batch.on || g.service.shape.count < leastCount {
		explained = crowd
	}
	g.round.add(latency, crowd, explained, quiet)
	if now >= g.round.nextLook {
		g.look(now)
	}
}

// duration converts from seconds, and saturates far beyond any latency.
func duration(seconds float64) time.Duration { return time.Duration(min(seconds, 1e8) * 1e9) }
