package sim

// timeline gathers seconds into a bounded number of stretches, doubling their length as needed.
type timeline struct {
	most   int
	step   float64 // seconds
	closed []stretch
	open   stretch
}

type stretch struct {
	Point
	acted     bool // its Reason is that of a decision which changed something
	latencies latencies
}

func (t *timeline) add(second Point, acted bool) {
	second.PeakOffered = second.Offered
	t.open.extend(&second, acted)
	if t.open.Seconds < t.step {
		return
	}
	if len(t.closed) == max(2, t.most&^1) {
		for i := 0; i < len(t.closed); i += 2 {
			t.closed[i].merge(&t.closed[i+1])
			t.closed[i/2] = t.closed[i]
		}
		t.closed, t.step = t.closed[:len(t.closed)/2], 2*t.step
		return
	}
	t.closed, t.open = append(t.closed, t.open), stretch{}
}

func (t *timeline) points() (points []Point) {
	if n := len(t.closed); n >= max(2, t.most) && t.open.Seconds > 0 {
		t.closed[n-1].merge(&t.open)
	} else if t.open.Seconds > 0 {
		t.closed = append(t.closed, t.open)
	}
	for i := range t.closed {
		s := &t.closed[i]
		s.P99 = s.latencies.quantile(0.99)
		points = append(points, s.Point)
	}
	return points
}

func (s *stretch) merge(next *stretch) {
	s.extend(&next.Point, next.acted)
	for i, n := range next.latencies {
		s.latencies[i] += n
	}
}

func (s *stretch) extend(next *Point, acted bool) {
	if s.Seconds == 0 {
		s.At = next.At
	}
	s.Seconds += next.Seconds
	s.PeakOffered = max(s.PeakOffered, next.PeakOffered)
	theirs := next.means()
	for i, mean := range s.means() {
		*mean += (*theirs[i] - *mean) * next.Seconds / s.Seconds
	}
	if acted || !s.acted {
		s.Reason, s.Signal, s.acted = next.Reason, next.Signal, acted
		s.Guard, s.GuardReason = next.Guard, next.GuardReason
	}
}

func (p *Point) means() [11]*float64 {
	return [...]*float64{
		&p.Offered, &p.Admitted, &p.Goodput, &p.Capacity, &p.Limit, &p.InFlightCap,
		&p.InFlight, &p.Budget, &p.CPU, &p.Backlog, &p.Over,
	}
}
