package guard

import (
	"math"
	"time"
)

const (
	// A request has stalled if it spent stallShare of the target at the head of the line, or lateStall of it in all.
	stallShare, lateStall = 0.7, 0.82
	// The ceiling is cut when the stalls among the last stallMemory first tokens add up to stallsToCut.
	// One counts for more the longer it was, but at most worstStall: a single pause proves nothing.
	stallMemory, stallsToCut, worstStall = 100, 2.6, 1.5
	// Stalls set no ceiling while the cap refuses under pressedShare of requests, and so may be all that is needed.
	pressedShare = 0.03
	// A stall counts only with a refusal in the last backedUpWithin times its latency. One of several
	// agents before a server gets too few requests for there to be one in every stall.
	backedUpWithin = 3
	// A stall with under nearPeak of the most streams lately seen had some other cause than a full server.
	// It is low because an agent's part of a shared server wanders. The peak fades over peakMemory first tokens.
	nearPeak, peakMemory = 0.5, 300
	// Trying a higher ceiling makes a few requests late, so it waits for restFor that were not, and twice
	// that after a try that failed.
	// Then it rises every raiseEvery, first by firstRaise of itself and then by twice as much each time.
	restFor, raiseEvery, firstRaise = 400, 25, 0.02
)

// batch follows the streams that have had their first token, and learns how many the server can hold.
type batch struct {
	on      bool
	streams int
	size    estimate // of prompts
	line    line
	// ceiling caps the streams and the requests that wait for a first token, together. Zero is none.
	ceiling float64

	// The latest first token came at lastAt, and left held streams. most is the most that any has lately left.
	// peak is the same, but does not fade while the ceiling is what holds them down.
	lastAt           time.Duration
	held, most, peak float64

	refusedAt time.Duration // by the ceiling
	stalls    float64
	stall     float64 // the length of the one that last cut the ceiling
	cutAt     time.Duration

	untilRaise int // first tokens
	raised     float64
	raisedAt   time.Duration
}

// FirstToken takes the latency of a request in flight, which now becomes a stream. It must later End.
func (g *Guard) FirstToken(p Place, bulk Bulk, took, now time.Duration) {
	b := &g.batch
	b.line.presumed = 0 // so that every prompt since the last first token counts as read for this one
	line := g.load(g.waiting())
	b.streams++
	g.Carry(-bulk)
	g.Leave(now)
	g.advanceLine(p.turn, now)
	if b.on && g.state != Observing {
		g.learnCeiling(took.Seconds(), min(took, now-b.lastAt).Seconds(), line, float64(p.crowd), now)
	}
	b.lastAt, b.held = now, g.answering()
	g.Sample(p, took, now)
}

// End takes a stream out of flight.
func (g *Guard) End() { g.batch.streams-- }

// answering is how many requests the server is at work on, streamed or not.
func (g *Guard) answering() float64 { return float64(g.batch.streams + g.inFlight - g.waiting()) }

// learnCeiling takes a first token's latency, the part of it that was spent at the head of the line,
// and the load of that line now and when the request joined it.
func (g *Guard) learnCeiling(latency, atHead, line, crowd float64, now time.Duration) {
	b := &g.batch
	all := float64(b.streams + g.inFlight)
	b.followPeak(g.answering(), all)
	b.stalls = fade(b.stalls, stallMemory)
	// reading is more than it takes to read every prompt that is waiting.
	reading, most := g.service.baseline.anchor*line, math.Ceil(b.most)
	stalled := atHead > max(stallShare*g.target, reading)
	// A server that is full backs requests up until some are refused. Otherwise it is only slow.
	backedUp := (now - max(b.refusedAt, g.demand.refusedAt)).Seconds() < backedUpWithin*latency
	// A wait that reading explains is for the cap to shorten, and is no sign that the server is full.
	onlyRead := b.ceiling == 0 && latency <= g.service.baseline.anchor*crowd
	switch {
	case b.ceiling == 0 && g.demand.refused < pressedShare:
	case stalled && (!backedUp || b.held < nearPeak*b.peak):
		b.stalls = 0
		b.raise()
	case b.ceiling > 0 && latency > (now-b.cutAt).Seconds() && (!stalled || b.held >= b.ceiling):
		// It was admitted before the last cut, so it counts only if it stalled while the server held less than the
		// ceiling. One backlog would otherwise cut again and again.
	case stalled:
		b.stalled(atHead, stallShare*g.target, b.held, now)
	case latency > lateStall*g.target && all > most && !onlyRead:
		// Several short waits for a place add up. One request may still wait for the next.
		b.stalled(latency, lateStall*g.target, most+1, now)
	default:
		b.untilRaise--
		if b.untilRaise <= 0 {
			b.raise()
		}
	}
}

// followPeak is given the answers under way, and those together with the waiting requests.
func (b *batch) followPeak(streams, all float64) {
	if b.ceiling == 0 || all+1 < b.ceiling { // or each cut would excuse the next
		b.peak = fade(b.peak, peakMemory)
	}
	if streams > math.Ceil(b.peak) { // so the server was not full after all
		b.stalls = 0
		if b.ceiling > 0 {
			b.ceiling = max(b.ceiling, streams)
		}
	}
	b.peak, b.most = max(b.peak, streams), max(fade(b.most, peakMemory), streams)
}

// stalled counts a wait that was over a bound. Enough of them cut the ceiling to what fits.
func (b *batch) stalled(wait, bound, fits float64, now time.Duration) {
	b.stalls += min(wait/bound, worstStall)
	if b.stalls < stallsToCut {
		return
	}
	rest := restFor
	if b.ceiling > 0 {
		fits = min(fits, b.ceiling-1)
		if b.raised > 0 {
			rest *= 2
		}
	}
	b.untilRaise = max(b.untilRaise, rest) // a failed try may take two cuts to undo
	b.ceiling, b.stall, b.cutAt = max(fits, 1), wait, now
	b.stalls, b.raised = 0, 0
}

// raise lifts the ceiling altogether once it is far above what is used.
func (b *batch) raise() {
	if b.ceiling == 0 {
		return
	}
	b.raised = max(2*b.raised, math.Ceil(firstRaise*b.ceiling))
	b.ceiling, b.untilRaise = b.ceiling+b.raised, raiseEvery
	if b.ceiling > 2*b.peak+1 {
		b.ceiling = 0
	}
}

// room is how many requests the ceiling leaves a place for, beside the streams.
func (b *batch) room() float64 {
	if b.ceiling == 0 || b.blind() {
		return math.Inf(1)
	}
	return b.ceiling - float64(b.streams)
}

// batchAdmits decides by the ceiling. Streams that hang give no first token that could raise it, so time does.
func (g *Guard) batchAdmits(headroom float64, now time.Duration) bool {
	b := &g.batch
	if (now-max(g.admittedAt, b.raisedAt)).Seconds() > hungAfter*max(g.target, b.stall) && b.room() <= 0 {
		b.raise()
		b.raisedAt = now
	}
	admits := float64(g.inFlight) < b.room()+headroom
	if !admits {
		b.refusedAt = now
	}
	return admits
}

// burnt reports whether a stream has lately been late. A model server reads prompts in turn, so once
// that has shown, a burst is not given the benefit of the doubt.
func (g *Guard) burnt() bool {
	const lately = 0.05 // what one late answer fades to in three times lateMemory
	return g.batch.on && g.late > lately
}

// full reports whether the ceiling is tighter than the cap, on a server that is in use.
func (g *Guard) full() bool { return g.batch.streams > 0 && g.batch.room() < g.cap }
