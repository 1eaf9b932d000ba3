package console

import (
	"math"
	"slices"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const (
	points        = 120 // in each window
	keptDecisions = 12  // for each policy
)

// window is a choice of how far back the charts go.
type window struct {
	Name string
	step int64 // seconds
}

func windows() [3]window { return [...]window{{"2m", 1}, {"30m", 15}, {"6h", 180}} }

// ring holds one series in one window. A slot is Unix time divided by the window's step.
type ring struct {
	values  [points]float32
	newest  int64 // slot
	samples int   // in that slot
}

// add takes the mean of a slot's samples, or with peak the highest. NaN is no sample.
func (r *ring) add(slot int64, value float64, peak bool) {
	if slot != r.newest {
		skipped := slot - r.newest
		if skipped < 0 {
			skipped = points // the clock was set back
		}
		for i := range min(skipped, points) {
			r.values[(slot-i)%points] = float32(math.NaN())
		}
		r.newest, r.samples = slot, 0
	}
	if math.IsNaN(value) {
		return
	}
	r.samples++
	switch held := &r.values[slot%points]; {
	case r.samples == 1:
		*held = float32(value)
	case peak:
		*held = max(*held, float32(value))
	default:
		*held += (float32(value) - *held) / float32(r.samples)
	}
}

func (r *ring) at(slot int64) float64 {
	if slot > r.newest || slot <= r.newest-points {
		return math.NaN()
	}
	return float64(r.values[slot%points])
}

// track holds one series in every window.
type track [3]ring

func (t *track) add(now time.Time, value float64, peak bool) {
	for i, w := range windows() {
		t[i].add(now.Unix()/w.step, value, peak)
	}
}

// span is the slots of one window that a chart shows.
type span struct {
	window      int
	first, last int64
}

// newSpan leaves out most of the time before recording began, so that a new controller's charts are not all blank.
func newSpan(window int, began, now time.Time) span {
	step := windows()[window].step
	last := now.Unix() / step
	return span{window, min(max(began.Unix()/step, last-points+1), last-points/4), last}
}

func (s span) each(value func(slot int64) float64) []float64 {
	values := make([]float64, 0, points)
	for slot := s.first; slot <= s.last; slot++ {
		values = append(values, value(slot))
	}
	return values
}

func (s span) times() []float64 {
	return s.each(func(slot int64) float64 { return float64(slot * windows()[s.window].step) })
}

func (s span) of(t *track) []float64 { return s.each(t[s.window].at) }

// history is what the console remembers of one policy.
type history struct {
	offered, admitted, limit track
	signals                  map[string]*signalTracks
	decisions                []wire.Decision // newest first
}

type signalTracks struct{ reading, target track }

// add records a gap where the load is not known.
func (h *history) add(p *loop.PolicyStatus, stale bool, now time.Time) {
	offered, admitted := p.Load.Offered, p.Load.Admitted
	if stale || p.Agents == 0 {
		offered, admitted = math.NaN(), math.NaN()
	}
	h.offered.add(now, offered, false)
	h.admitted.add(now, admitted, false)
	h.limit.add(now, fleetLimit(p), false)

	signals := make(map[string]*signalTracks, len(p.Signals))
	for _, s := range p.Signals {
		signals[s.Name] = h.signals[s.Name]
		if signals[s.Name] == nil {
			signals[s.Name] = new(signalTracks)
		}
		reading := math.NaN()
		if s.Reading != nil {
			reading = *s.Reading
		}
		signals[s.Name].reading.add(now, reading, true)
		signals[s.Name].target.add(now, s.Target, true)
	}
	h.signals = signals

	if d := p.Decision; d.Reason != "" && (len(h.decisions) == 0 || !d.Since.Equal(h.decisions[0].Since)) {
		if d.Reason == reason.Overridden { // its own text would still say that the override is in force
			d.Text = "An operator's override began."
		}
		h.decisions = slices.Insert(h.decisions[:min(len(h.decisions), keptDecisions-1)], 0, d)
	}
}

// fleetLimit is what the whole fleet may admit, or NaN if no one figure says that.
func fleetLimit(p *loop.PolicyStatus) float64 {
	switch {
	case p.Unlimited || p.Key != "":
		return math.NaN()
	case p.Scope == policy.Instance:
		return p.Rate * float64(max(p.Agents, 1))
	}
	return p.Rate
}
