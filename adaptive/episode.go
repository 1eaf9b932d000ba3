package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/policy"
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
	began    time.Duration
	rate     float64 // the limit before the first cut
	admitted float64
	value    float64
	futile   bool
}

func (e *episode) begin(o outlook, s *situation) {
	if e.admitted == 0 {
		*e = episode{began: s.now, rate: s.setting.Rate, admitted: o.admitted, value: o.value}
	}
}

// judge proposes the limit from before the episode once shedding has proved futile. A signal that
// gets worse reopens the question; one that keeps growing, like a stuck backlog, never closes it.
func (e *episode) judge(o outlook, signal policy.Signal, s *situation) (proposal, bool) {
	if e.admitted == 0 {
		return proposal{}, false
	}
	// Guards admit no more than capacity, so half of that leaves no queue, and a p99 still over
	// its target is out of reach. Being a quantile of few requests, it is also noisy.
	guarded, worse := signal.Name == policy.SignalP99, 1+2*unmoved
	if guarded {
		worse = maxStep
	}
	if o.value <= signal.Target || e.futile && o.value > e.value*worse {
		*e = episode{}
		return proposal{}, false
	}
	if math.Abs(o.value-e.value) > unmoved*e.value && !e.futile && !guarded {
		e.began, e.admitted, e.value = s.now, o.admitted, o.value
	}
	lowest, _ := s.setting.Policy.Bounds()
	deep := o.admitted <= e.admitted/maxStep*1.1 && (guarded || o.admitted <= max(e.admitted/futileDepth, lowest*1.01))
	if e.futile = e.futile || deep && s.now-e.began >= futileTime; !e.futile {
		return proposal{}, false
	}
	return proposal{max(e.rate, s.setting.Rate), NotLoad}, true
}
