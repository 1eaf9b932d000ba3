package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// These count measurements.
const (
	// holdTrouble is how long trouble is shown after it was last seen, so that a service at the edge
	// of its capacity has one episode and not many. A probe shorter than this is not shown at all.
	holdTrouble = int(8 * time.Second / MeasureEvery)
	// A figure or a routine reason must be wrong for leastPatience before it is corrected. That doubles
	// with each correction up to mostPatience, so a guard that wanders slowly soon stops causing writes.
	leastPatience = int(4 * time.Second / MeasureEvery)
	mostPatience  = int(2 * time.Minute / MeasureEvery)
)

// A cap or a baseline is wrong once the true one differs from it by more than this factor.
const (
	capTolerance      = 1.5
	baselineTolerance = 1.25
)

// guardView is what operators are told of one guard. It takes on trouble at once, and otherwise
// changes as seldom as it can, since each change is a write to etcd.
type guardView struct {
	shown wire.Guard // the zero value if there is nothing to tell

	// These count the measurements in a row for which the guard has been probing, has been in less
	// trouble than is shown, and has had other figures or another routine reason.
	probing, eased, drifted int
	patience                int
}

// follow takes one measurement of a guard that has traffic.
func (v *guardView) follow(status limiter.GuardStatus) {
	if status.State != limiter.GuardProbing {
		v.probing = 0
	} else if v.probing < holdTrouble {
		v.probing++
		return
	}
	g := guardRecord(status)
	switch order := g.Compare(v.shown); {
	case order > 0, g.Cap == 0, v.shown.Cap == 0, order < 0 && v.shown.State == limiter.GuardObserving.String():
		v.show(g, leastPatience)
	case order < 0:
		v.eased++
		if v.eased >= holdTrouble {
			v.show(g, leastPatience)
		}
	case g.Reason == v.shown.Reason && near(g.Cap, v.shown.Cap, capTolerance) &&
		near(float64(g.Baseline), float64(v.shown.Baseline), baselineTolerance):
		v.eased, v.drifted = 0, 0
	default:
		v.eased, v.drifted = 0, v.drifted+1
		if v.drifted >= v.patience {
			v.show(g, min(2*v.patience, mostPatience))
		}
	}
}

// rest takes one measurement of a guard whose traffic has stopped. The figures stay, so that a calm
// policy with only an occasional request causes no write.
func (v *guardView) rest(params *limiter.Params) {
	if params.Target == 0 || v.shown.Cap == 0 {
		*v = guardView{}
	} else if g := atRest(v.shown, params); g != v.shown {
		v.show(g, leastPatience)
	}
}

// show replaces what is shown, and starts the counts again.
func (v *guardView) show(g wire.Guard, patience int) {
	*v = guardView{shown: g, probing: v.probing, patience: patience}
}

// atRest clears the trouble of a guard whose traffic has stopped. A guard learns only from requests,
// so it may still be as the last of them left it.
func atRest(g wire.Guard, params *limiter.Params) wire.Guard {
	var fresh limiter.GuardStatus
	if params.Shadow {
		fresh.State = limiter.GuardObserving
	}
	resting := wire.Guard{State: fresh.State.String(), Reason: fresh.Reason.String(), Cap: g.Cap, Baseline: g.Baseline}
	if g.Compare(resting) == 0 {
		return g
	}
	return resting
}

// guardRecord is a status as etcd stores it.
func guardRecord(status limiter.GuardStatus) wire.Guard {
	if status.Cap == 0 {
		return wire.Guard{}
	}
	return wire.Guard{
		State: status.State.String(), Reason: status.Reason.String(),
		Cap: math.Ceil(status.Cap), Baseline: policy.Duration(twoDigits(status.Baseline)),
	}
}

// twoDigits rounds off what baselineTolerance makes meaningless.
func twoDigits(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit)
}

func near(a, b, factor float64) bool { return max(a, b) <= factor*min(a, b) }
