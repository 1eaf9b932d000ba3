package adaptive

import "github.com/flyball/flyball/internal/reason"

const (
	// queryAim is a part of the target, and queryBand how far under that a signal may rest. They
	// keep noise alone from moving the rate.
	queryAim  = 0.94
	queryBand = 0.02
	// hastyCut is the deepest cut that is made before there is a trend to go by.
	hastyCut = 0.6

	// A raise goes straight to nearEdge times the edge, and from there in steps of edgeStep.
	nearEdge = 0.9
	edgeStep = 0.04
	// A signal under this part of its target is empty, and may take steps of up to mostStep.
	empty    = 0.05
	mostStep = 0.25
	// A flat signal under this part of its target is far from where its response was learned.
	farUnder = 0.6
)

// queryStrategy steers a signal of which nothing is known but that it rises with load: the built-in
// queue, or any query. It sets the rate that should bring the signal to its aim one horizon from now.
type queryStrategy struct {
	target   float64
	trend    trend
	response response
	episode  episode
	// edge is the admitted rate at which the signal was last seen climbing, or zero. Latency is flat
	// until the service is full, so nothing but this memory keeps each raise from overshooting.
	edge float64
}

func (q *queryStrategy) blind(s *situation) proposal { return s.hold(reason.NoData) }

func (q *queryStrategy) moved() {
	q.response.moved(q.trend.last)
	q.trend.restart()
}

func (q *queryStrategy) propose(r Reading, s *situation) proposal {
	o, ready := q.trend.look(r, s, q.target)
	if !ready {
		return q.settle(r, s)
	}
	aim := queryAim * q.target
	gap := aim - o.ahead
	if q.episode.open() {
		// A cut has left it over its target. That part counts twice, and so is gone in half the time.
		gap -= max(0, o.value-q.target)
	}
	wanted := o.admitted + gap/q.response.gain(o, q.target)
	switch {
	case q.episode.futile(o.value, o.admitted, q.target, s):
		return q.episode.giveUp(s)
	case o.ahead > q.target:
		if o.slope > 0 {
			q.edge = o.admitted
		}
		q.episode.begin(o.value, o.admitted, s)
		return s.cutTo(wanted, o.admitted)
	case !s.held:
		return s.hold(reason.Steady)
	case o.ahead > aim-queryBand*q.target || wanted <= s.rate:
		return s.hold(reason.AtTarget)
	}
	return q.raise(o, wanted, s)
}

// settle is the proposal while the signal has yet to see the present rate. That is to wait, unless the
// rate last went up and the signal is now well over its target: then the rise went too far.
func (q *queryStrategy) settle(r Reading, s *situation) proposal {
	wasOver := q.episode.open() || q.response.before.value > q.target // A backlog stays over its target while it drains.
	if r.Value <= wellOver*q.target || wasOver || !s.risenSinceCut(r) {
		return s.hold(reason.Settling)
	}
	admitted := s.admittedDuring(r)
	q.edge = s.admittedNow()
	q.episode.begin(r.Value, admitted, s)
	return s.cutTo(admitted*max(q.target/r.Value, hastyCut), admitted)
}

// raise proposes the rate that is wanted, but approaches the edge in small steps.
func (q *queryStrategy) raise(o outlook, wanted float64, s *situation) proposal {
	if q.edge == 0 {
		return s.raiseTo(wanted, o.admitted)
	}
	step := edgeStep
	if o.value < empty*q.target {
		// A drained backlog of requests has its whole target in which to absorb a step that is too large.
		absorbed := q.target / (s.rate * o.horizon / 2)
		step = min(max(absorbed, edgeStep/2), mostStep)
	}
	// Once past the edge, each step doubles the distance from it, so new capacity is soon found.
	most := max(nearEdge*q.edge, (1+step)*s.rate, s.rate+(s.rate-q.edge))
	if o.slope == 0 && o.value < farUnder*q.target {
		wanted = max(wanted, min(most, o.admitted*queryAim*q.target/max(o.value, empty*q.target)))
	}
	return s.raiseTo(min(wanted, most), o.admitted)
}
