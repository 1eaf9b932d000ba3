package outbound

import "time"

// rounding is how far out a reset may be: servers round it up to whole seconds.
const rounding = time.Second

// mirror is the server's latest account of the allowance, less what was sent since.
//
// Headers seldom say whether the allowance comes back all at once, as in a window, or steadily,
// as in a bucket. To wait for a bucket to fill is slow, and to count on a window refilling is
// doomed, so the mirror watches for signs of each.
type mirror struct {
	bucket
	until time.Duration // the account holds until then

	// last is the newest account, and anchor the first since the reset might last have passed.
	last, anchor account
	// windowed is set once a refill within a second has failed to come.
	windowed bool
}

type account struct {
	turn      int64
	remaining float64
	// The true reset lies between these.
	earliest, latest time.Duration
}

// observe takes in an answer's account, and returns the pause that it calls for if nothing is left.
func (m *mirror) observe(turn Turn, sent int64, a Answer, now time.Duration) time.Duration {
	q := a.Quota
	if valid := q.Reset > 0 && q.Remaining >= 0 && q.Refill >= 0; !valid || turn.number <= m.last.turn {
		return 0
	}
	reset := min(q.Reset, 24*time.Hour)
	current := account{turn.number, q.Remaining, turn.at + reset - rounding, now + reset}
	if now >= m.last.earliest {
		m.anchor = current
	}
	switch {
	case q.Refill > 0 && reset <= rounding:
		m.windowed = m.windowed || a.Refused && turn.onRefill
		if m.windowed {
			q.Refill = 0
		}
	case q.Refill == 0 && !a.Refused && current.earliest > m.anchor.latest:
		// A window's reset stays put. One that recedes with each request is a bucket's time to fill.
		q.Refill = float64(current.turn-m.anchor.turn) / (current.latest - m.anchor.earliest).Seconds()
	}
	until := now + min(reset, MaxPause)
	if q.Refill == 0 && q.Remaining < m.last.remaining && now < m.until && until < m.until+rounding {
		until = min(until, m.until) // the earliest reset given for a window is the truest
	}
	m.bucket = bucket{tokens: q.Remaining - float64(sent-turn.number), rate: q.Refill, at: turn.at}
	m.last, m.until = current, until
	if q.Remaining < 1 && q.Refill == 0 {
		return until - now
	}
	return 0
}
