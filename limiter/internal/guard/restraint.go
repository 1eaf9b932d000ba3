package guard

import (
	"math"
	"time"
)

// A restraint counts time in trials: how long a change takes to reach the neighbour and come back as a complaint.
const (
	// The cap is raised after restTrials with no complaint: one alone may end just before the complaint comes.
	restTrials = 2
	// Going back to where it did harm costs the neighbour about a trial. That is first tried after
	// leastRetry, in case the complaint was chance, and under a flood only after mostRetry.
	leastRetry, mostRetry = 4, 128
	// An excuse lapses excuseTrials after the last complaint, and after longestExcuse in any case.
	excuseTrials  = 20
	longestExcuse = 10 * time.Minute
	// A restraint that has been of no use for unusedFor, and for two rests, is lifted. A complaint
	// that has waited as long for the accused's next request is dropped.
	unusedFor = 5 * time.Second
)

type restraintStage uint8

const (
	unaccused   restraintStage = iota
	restraining                // the cap is held down
	excused                    // that did not help, or plainly would not, so complaints are ignored
)

// restraint holds a guard's cap down for a neighbour. It starts just under the number in flight
// that the neighbour's late request found, cuts deeper while complaints go on, and gives up if that
// does not help. Once they stop it raises the cap again, but seldom to where it last did harm.
type restraint struct {
	stage  restraintStage
	since  time.Duration // when that stage began
	target float64       // the neighbour's
	heard  time.Duration // when it last complained

	cap float64
	// raise or cut is the size of the last move, and the other is zero. Each doubles the one before.
	raise, cut float64
	reached    bool // the number in flight has come down to the cap
	reachedAt  time.Duration
	// harmful is the least in flight that was complained of, or zero once that has been passed safely.
	harmful float64
	retry   time.Duration // how long to stay under harmful
	// A run of cuts is judged against the number in flight before it, and the worst latency since.
	from, worst float64

	usual     float64 // in flight, before the restraint
	flooded   bool    // far more than that is offered
	refusals  float64
	refusedAt time.Duration

	excusedUntil time.Duration
	excusedUnder float64 // in flight; a flood beyond it ends the excuse
}

// standing is how the accused guard stands.
type standing struct {
	inFlight float64
	usual    float64 // in flight, in calm
	latency  float64 // with no queue
	shedding bool
}

// beyondChance is a number in flight that is so many standard deviations above the usual.
func beyondChance(usual, sigmas float64) float64 { return usual + sigmas*math.Sqrt(usual) + 2 }

func (r *restraint) trials(n float64, s standing) time.Duration {
	return duration(n * (s.latency + 2*r.target))
}

func (r *restraint) hear(c *complaint, s standing, now time.Duration) {
	// A request that hangs is complained of again and again, and is worth only one restraint.
	if now-c.made > unusedFor || r.stage == unaccused && c.admitted < r.since {
		return
	}
	if r.stage == excused && now < r.excusedUntil && (!s.shedding || s.inFlight <= r.excusedUnder) {
		r.excusedUntil = min(now+r.trials(excuseTrials, s), r.since+longestExcuse)
		return
	}
	if r.stage != restraining {
		found := math.Round(c.found)
		*r = restraint{
			stage: restraining, since: now, target: c.target, cap: max(found-1, 1), harmful: found,
			from: found, worst: c.latency, usual: s.usual, refusedAt: now,
		}
		r.retry = r.trials(leastRetry, s)
	}
	r.heard = now
	r.flooded = r.flooded || s.shedding || s.inFlight > beyondChance(r.usual, 4)
	switch {
	case !r.flooded && c.found <= r.usual:
		r.excuse(r.usual, s, now) // the neighbour is late beside no more than there have long been
	case !r.reached || c.admitted < r.reachedAt:
		r.worst = max(r.worst, c.latency) // it dates from before the last cut took effect
	case c.found <= max(1, r.from/2) && c.latency > r.worst/2:
		r.excuse(3*r.from, s, now) // half as many in flight, and no better for it
	default:
		r.tighten(c, s)
	}
}

func (r *restraint) excuse(inFlight float64, s standing, now time.Duration) {
	*r = restraint{stage: excused, since: now, target: r.target, excusedUnder: beyondChance(inFlight, 4)}
	r.excusedUntil = now + r.trials(excuseTrials, s)
}

func (r *restraint) tighten(c *complaint, s standing) {
	r.harmful, r.reached = r.cap, false
	if r.raise > 0 { // it is taken back, and a new run of cuts may begin
		r.from, r.worst = r.cap, c.latency
		r.cap, r.raise = max(1, r.cap-r.raise), 0
		r.retry = min(4*r.retry, r.trials(mostRetry, s))
		return
	}
	r.cut = max(2*r.cut, math.Ceil(r.cap/10))
	r.cap = max(r.cap-r.cut, math.Floor(r.cap/2), 1)
}

func (r *restraint) refuse(now time.Duration) {
	r.refusals++
	r.refusedAt = now
}

// follow lets the restraint out as time passes with no complaint. It reports whether the cap moved.
func (r *restraint) follow(s standing, now time.Duration) bool {
	rest := r.trials(restTrials, s)
	if now-r.lastUseful() > max(2*rest, unusedFor) {
		*r = restraint{since: now}
		return true
	}
	if !r.reached {
		r.reached, r.reachedAt = s.inFlight <= r.cap, now
		return false
	}
	if now-r.reachedAt < rest || r.refusedAt < r.reachedAt {
		return false
	}
	// By Little's law, this many would be in flight had none been refused.
	wanted := s.inFlight + r.refusals*s.latency/(now-r.since).Seconds()
	r.flooded = r.flooded || wanted > beyondChance(r.usual, 2)
	if r.flooded {
		r.retry = r.trials(mostRetry, s)
	}
	return r.loosen(now)
}

// lastUseful is when the restraint last refused a request. Requests that hang may keep the number in
// flight from ever coming down to the cap, so until it has, only complaints show a need for it.
func (r *restraint) lastUseful() time.Duration {
	if !r.reached {
		return r.heard
	}
	return r.refusedAt
}

func (r *restraint) loosen(now time.Duration) bool {
	least := math.Ceil(r.cap / 20)
	step, safe := max(2*r.raise, least), r.harmful-1-r.cap
	switch {
	case r.harmful == 0:
	case safe >= 1:
		step = min(step, safe)
	case now-r.reachedAt < r.retry:
		return false
	default:
		step, r.harmful = least, 0
	}
	r.cap, r.raise, r.cut, r.reachedAt = r.cap+step, step, 0, now
	return true
}
