package guard

import (
	"math"
	"time"
)

const (
	// A request has stalled if it spent stallShare of the target at the head of the line.
	// Under a target that can be met, few prompts are long enough to do that alone.
	stallShare = 0.7
	// The ceiling is cut when the stalls among the last stallMemory first tokens add up to stallsToCut.
	// One counts for more the longer it was, but at most worstStall: a single pause proves nothing.
	stallMemory, stallsToCut, worstStall = 100, 2.6, 1.5
	// A stall with under nearPeak of the most streams lately seen had some other cause than a full server.
	// That peak is forgotten over peakMemory first tokens.
	nearPeak, peakMemory = 0.85, 300
	// Trying a higher ceiling makes a few requests late, so it waits for restFor that were not.
	// Then it rises every raiseEvery, first by firstRaise of itself and then by twice as much each time.
	restFor, raiseEvery, firstRaise = 400, 50, 0.02
)

// batch follows the streams that have had their first token, and learns how many the server can hold.
type batch struct {
	on      bool
	streams int
	// ceiling caps the streams and the requests that wait for a first token, together. Zero is none.
	ceiling float64

	// The latest first token came at lastAt, and left held streams.
	lastAt time.Duration
	held   float64
	peak   float64

	stalls float64
	stall  float64 // the length of the one that last cut the ceiling

	untilRaise int // first tokens
	raised     float64
	raisedAt   time.Duration
}

// FirstToken takes the latency of a request that now becomes a stream. It must later End.
func (g *Guard) FirstToken(p Place, took, now time.Duration) {
	b := &g.batch
	b.streams++
	if b.on && g.state != Observing {
		b.learn(min(took, now-b.lastAt).Seconds(), g.target, g.inFlight-1)
	}
	b.lastAt, b.held = now, float64(b.streams)
	g.Leave(now)
	g.Sample(p, took, now)
}

// End takes a stream out of flight.
func (g *Guard) End() { g.batch.streams-- }

// learn takes the time that a request spent at the head of the line, with so many still behind it.
func (b *batch) learn(wait, target float64, behind int) {
	// Under the ceiling's own hold the peak stays, or each cut would excuse the next.
	if b.ceiling == 0 || b.held+float64(behind)+1 < b.ceiling {
		b.peak = fade(b.peak, peakMemory)
	}
	b.peak = max(b.peak, b.held)
	b.stalls = fade(b.stalls, stallMemory)
	switch weight := min(wait/(stallShare*target), worstStall); {
	case weight < 1:
		b.untilRaise--
	case b.held < nearPeak*b.peak:
		b.stalls, b.untilRaise = 0, 0
	default:
		b.stalls += weight
	}
	switch {
	case b.stalls >= stallsToCut:
		b.cut(wait)
	case b.ceiling > 0 && b.untilRaise <= 0:
		b.raise()
	}
}

// cut sets the ceiling to what the server held while it kept a request waiting.
func (b *batch) cut(stall float64) {
	full := b.held
	if b.ceiling > 0 {
		full = min(full, b.ceiling-1)
	}
	b.ceiling, b.stall = max(full, 1), stall
	b.stalls, b.raised, b.untilRaise = 0, 0, restFor
}

// raise lifts the ceiling altogether once it is far above what is used.
func (b *batch) raise() {
	b.raised = max(2*b.raised, math.Ceil(firstRaise*b.ceiling))
	b.ceiling, b.untilRaise = b.ceiling+b.raised, raiseEvery
	if b.ceiling > 2*b.peak+1 {
		b.ceiling = 0
	}
}

// room is how many requests the ceiling leaves a place for, beside the streams.
func (b *batch) room() float64 {
	if b.ceiling == 0 {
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
	return float64(g.inFlight) < b.room()+headroom
}

// full reports whether the ceiling is tighter than the cap.
func (g *Guard) full() bool { return g.batch.room() < g.cap }
