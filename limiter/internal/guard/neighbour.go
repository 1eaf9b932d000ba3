package guard

import (
	"math"
	"time"
)

const (
	// A guard complains when complainOver of its last complainMemory answers were late. Under a target
	// that is just met, chance does that a few times in a million requests.
	complainOver, complainMemory = 3.3, 20
	// A request that found a queue of its own policy's counts if it took unexplained times what that would cost.
	unexplained = 3
	// It also complains when stallCount requests have been admitted since the last left, the first of them
	// stallBaselines ago or more. No answer would show that until it was over.
	stallCount, stallBaselines = 3, 4
)

// neighbour is a Guard's dealings with its Neighbours, as sufferer and as cause.
type neighbour struct {
	all    *Neighbours
	member *member // nil unless the guard has joined, is on, and is not in shadow mode

	late   float64 // of the last complainMemory answers
	lateAt time.Duration
	fewest int32 // of the neighbours' requests that those found in flight, since the last complaint
	// unanswered requests have been admitted since any left, and stalled is the first of them.
	unanswered    int
	stalled       complaint
	nextComplaint time.Duration

	restraint restraint
}

// Join makes g one of the neighbours, which keep a little of it until Join(nil).
func (g *Guard) Join(n *Neighbours, now time.Duration) {
	g.neighbour.quit()
	g.neighbour.all = n
	if g.target > 0 {
		g.enrol()
		g.move(now)
	}
}

func (g *Guard) enrol() {
	if n := &g.neighbour; n.all != nil && n.member == nil && g.state != Observing {
		n.member = n.all.add()
	}
}

// quit forgets everything but which Neighbours were joined.
func (n *neighbour) quit() {
	if n.member != nil {
		n.all.remove(n.member)
	}
	*n = neighbour{all: n.all}
}

func (n *neighbour) entered(inFlight int, now time.Duration) (others int32) {
	others = n.all.share(n.member, inFlight)
	if n.unanswered == 0 {
		n.stalled.admitted, n.stalled.found = now, float64(others)
	}
	n.unanswered++
	return others
}

func (n *neighbour) left(inFlight int) {
	n.all.share(n.member, inFlight)
	n.unanswered = 0
}

// mindNeighbours comes before each decision. It complains of a stall, and answers complaints.
func (g *Guard) mindNeighbours(now time.Duration) {
	n := &g.neighbour
	if n.unanswered >= stallCount && now >= n.nextComplaint {
		c := n.stalled
		c.latency = (now - c.admitted).Seconds()
		if c.latency > stallBaselines*g.service.baseline.anchor && g.intolerable(c.latency) {
			g.complain(c, now)
		}
	}
	if n.member.complaint.Load() != nil {
		n.restraint.hear(n.member.complaint.Swap(nil), g.standing(), now)
		g.move(now)
	}
	g.followRestraint(now)
}

// judgeNeighbours complains when several answers are late, by more than their own policy's load explains.
func (g *Guard) judgeNeighbours(p Place, latency float64, now time.Duration) {
	n, s := &g.neighbour, &g.service
	n.late = fade(n.late, complainMemory)
	crowd := float64(p.crowd)
	if !g.intolerable(latency) || crowd > s.knee && latency*max(s.proven, s.usual.value) < unexplained*crowd {
		return
	}
	afresh := n.late < 0.5 || (now-n.lateAt).Seconds() > 4*g.target
	if afresh || p.others < n.fewest {
		n.fewest = p.others
	}
	n.late++
	n.lateAt = now
	if n.late > complainOver && now >= n.nextComplaint {
		g.complain(complaint{admitted: now - duration(latency), latency: latency, found: float64(n.fewest)}, now)
		n.fewest = math.MaxInt32
	}
}

// intolerable reports whether a latency is worth a complaint. For a service that is normally far
// quicker, half the target is: each moment's delay lets a flood take more of the workers.
func (g *Guard) intolerable(latency float64) bool {
	return latency > g.target/2 && g.missedOrUnusual(latency)
}

func (g *Guard) missedOrUnusual(latency float64) bool {
	b := &g.service.baseline
	return latency > g.target || latency > 2*b.tail(b.anchor)
}

func (g *Guard) complain(c complaint, now time.Duration) {
	n := &g.neighbour
	c.made, c.target, n.nextComplaint = now, g.target, now+duration(g.target/4)
	n.all.deliver(n.member, c)
}

func (g *Guard) followRestraint(now time.Duration) {
	if g.neighbour.restraint.stage == restraining {
		g.moveRestraint(now)
	}
}

func (g *Guard) moveRestraint(now time.Duration) {
	if g.neighbour.restraint.follow(g.standing(), now) {
		g.move(now)
	}
}

func (g *Guard) standing() standing {
	s := &g.service
	return standing{inFlight: float64(g.inFlight), usual: s.usual.value * s.baseline.value, latency: s.baseline.value, shedding: g.shedding()}
}
