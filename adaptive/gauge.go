package adaptive

import (
	"math"
	"slices"
	"time"
)

const (
	// shortestSilence leaves two of the ten seconds in which a stop must show for the way through etcd.
	shortestSilence = 8 * time.Second
	// longestGap between two requests still makes them a trickle. It allows for one a minute, unevenly spaced.
	longestGap = 150 * time.Second
	// Requests have stopped once they are absent for a few times the longest of recentGaps. Random arrivals
	// seem to stop once in 150 requests at trafficPatience, and once in 1,000 at kindPatience.
	recentGaps      = 16
	trafficPatience = 2
	kindPatience    = 3
	// gaugeMarks is how far back a gauge looks for a change of level: a minute, or this many requests of a trickle.
	gaugeMarks = 128
	// A shown rate may be gaugeDrift from the mean, and the mean gaugeStep from a new level: 10% in all.
	gaugeDrift = 0.04
	gaugeStep  = 0.06
	// A false change of level costs several writes, and is tested for twice a second.
	gaugeSigmas = 5.5
	// The mean forgets what is older than twice both of these, so that it follows a step too small to detect.
	settledRequests = 5000
	settledTime     = 10 * time.Minute
)

// gauge turns a running count of one kind of answer into a rate to show: the mean since the rate
// last changed. The mean grows surer with time, so steady traffic seldom changes what is shown.
type gauge struct {
	marks    []mark // the latest measurements that found new requests, oldest first
	from     mark   // where the mean starts
	nextFrom mark   // where it will start once it is old
	last     mark   // the latest measurement
	shown    float64
	reviseAt float64 // the count of requests before which shown stays
}

type mark struct {
	at             time.Duration
	requests, cost float64
}

func (a mark) rateTo(b mark) float64 { return max(0, b.cost-a.cost) / (b.at - a.at).Seconds() }

// follow takes the running totals, and returns the cost a second to show.
func (g *gauge) follow(now mark, patience int) float64 {
	before := g.last
	g.last = now
	switch {
	case len(g.marks) > 0 && now.at <= g.newest().at: // no time has passed
	case now.requests > before.requests:
		g.add(now, before)
	case g.shown > 0 && now.at-g.newest().at >= g.silence(patience):
		g.shown = 0
	}
	return g.shown
}

func (g *gauge) newest() mark { return g.marks[len(g.marks)-1] }

// add takes a measurement that found new requests, and the one before it.
func (g *gauge) add(now, before mark) {
	if g.startsAfresh(now) {
		g.marks = append(g.marks[:0], now)
		g.from, g.nextFrom, g.reviseAt = now, now, 0
		g.shown = 0 // a lone request is not worth two writes to etcd
		if now.requests-before.requests > 1 {
			// One measurement gives no rate, so its requests are spread over the time for which they will show.
			g.shown = max(0, now.cost-before.cost) / shortestSilence.Seconds()
		}
		return
	}
	if len(g.marks) == gaugeMarks {
		g.marks = slices.Delete(g.marks, 0, 1)
	}
	g.marks = append(g.marks, now)
	if start := g.newLevel(); start > 0 {
		g.marks = slices.Delete(g.marks, 0, start)
		g.from, g.nextFrom, g.reviseAt = g.marks[0], g.marks[0], 0
	}
	if now.requests-g.nextFrom.requests > settledRequests && now.at-g.nextFrom.at > settledTime {
		g.from, g.nextFrom = g.nextFrom, now
	}
	mean := g.from.rateTo(now)
	if math.Abs(mean-g.shown) > gaugeDrift*mean && (g.shown == 0 || now.requests >= g.reviseAt) {
		// A young mean wanders, and each step is a write, so the next waits for half as much evidence again.
		g.shown, g.reviseAt = mean, now.requests+min(now.requests-g.from.requests, settledRequests)/2
	}
}

// startsAfresh reports whether the gap before now was a pause in the traffic, rather than part of it.
func (g *gauge) startsAfresh(now mark) bool {
	if len(g.marks) == 0 {
		return true
	}
	gap := now.at - g.newest().at
	if len(g.marks) == 1 {
		return gap > longestGap
	}
	return gap > 2*g.silence(kindPatience)
}

// newLevel is the index of the mark from which the rate has differed by more than chance, or zero.
func (g *gauge) newLevel() int {
	now := g.newest()
	for span := 1; span < len(g.marks)-1; span = min(2*span, span+gaugeMarks/4) {
		start := len(g.marks) - 1 - span
		split := g.marks[start]
		// At one level, requests fall either side of the split in proportion to the time there.
		part := float64(now.at-split.at) / float64(now.at-g.from.at)
		all := now.requests - g.from.requests
		excess := math.Abs(now.requests - split.requests - part*all)
		// The one request added keeps a lone arrival, where next to none was expected, from counting.
		beyondChance := excess > gaugeSigmas*math.Sqrt(all*part*(1-part))+1
		if beyondChance && excess > gaugeStep*part*(1-part)*all {
			return start
		}
	}
	return 0
}

// silence is how long the requests must be absent to have stopped.
func (g *gauge) silence(patience int) time.Duration {
	silence := shortestSilence
	for i := max(1, len(g.marks)-recentGaps); i < len(g.marks); i++ {
		silence = max(silence, time.Duration(patience)*(g.marks[i].at-g.marks[i-1].at))
	}
	return min(silence, 2*longestGap)
}
