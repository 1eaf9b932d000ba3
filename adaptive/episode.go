package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/reason"
)

const (
	// Shedding is given this long, and this deep, to move a signal before it is called futile.
	// A pegged gauge does not move until load is under capacity, which may be a fraction of demand.
	futileTime  = time.Minute
	futileDepth = 8
	// A signal within this fraction of where it began has not moved.
	unmoved = 0.1
)

// episode is one stretch of cutting for a signal. It notices when cutting achieves nothing.
// The zero value means that there is none.
type episode struct {
	rate float64 // the limit before the first cut
	// The signal last moved at this time, to this value, at this admitted rate.
	since    time.Duration
	value    float64
	admitted float64
	givenUp  bool
}

func (e *episode) open() bool { return e.admitted > 0 }

// begin is called at each cut. Only the first counts.
func (e *episode) begin(value, admitted float64, s *situation) {
	if !e.open() {
		*e = episode{rate: s.rate, since: s.now, value: value, admitted: admitted}
	}
}

// futile takes a reading, and reports whether shedding has proved to be of no use. A signal that
// gets worse reopens the question; one that keeps growing, like a stuck backlog, never closes it.
func (e *episode) futile(value, admitted, target float64, s *situation) bool {
	switch {
	case !e.open(): // nothing has been cut
	case value <= target, e.givenUp && value > e.value*(1+2*unmoved):
		*e = episode{}
	case e.givenUp: // and it stays so
	case math.Abs(value-e.value) > unmoved*e.value:
		e.since, e.value, e.admitted = s.now, value, admitted
	default:
		lowest, _ := s.setting.Policy.Bounds()
		atFloor := admitted <= 1.01*lowest && admitted <= 1.1*e.admitted/maxStep
		e.givenUp = s.now-e.since >= futileTime && (admitted <= e.admitted/futileDepth || atFloor)
	}
	return e.givenUp
}

// giveUp proposes the limit from before the episode.
func (e *episode) giveUp(s *situation) proposal { return proposal{max(e.rate, s.rate), reason.NotLoad} }
