package planning

import (
	"math"
	"time"
)

const (
	// Horizon is how far ahead a Forecaster looks.
	Horizon = 30 * time.Minute
	// ForecastStep is the step at which the controller forecasts.
	ForecastStep = 5 * time.Minute
	// ForecastHistory is how much of the past the controller reads when it starts.
	ForecastHistory = 3 * week

	day  = 24 * time.Hour
	week = 7 * day

	// A season's profile averages about this many of its latest rounds.
	daysKept, weeksKept = 5, 3
	// A load is a surprise when its root is this many times the recent level, and the same time last day and week.
	surprise = 1.5
	// maxRate keeps every product of two loads finite, and a load's root within a float32.
	maxRate = 1e30
)

// Forecaster predicts offered load one Horizon ahead. It starts from the latest load and adds a
// blend of hints: where the recent level lies, which way load is moving, and what it did next at this
// time of day and of the week. The blend is fitted to its own past errors, so a season that a service
// does not have gets no weight, and with little history the forecast is the latest load.
//
// It works on square roots, where a busy hour is no noisier than a quiet one. Its size is fixed:
// about 22 kB at ForecastStep. It is not safe for concurrent use.
type Forecaster struct {
	step  time.Duration
	ahead int64 // steps

	started       bool
	slot          int64 // of the latest load, in steps since the Unix epoch
	latest        float64
	quick, slow   float64 // the level, over minutes and over hours
	daily, weekly season
	pending       []prediction // by the slot that each is for
	blend         blend
	forecast      float64
}

type prediction struct {
	slot  int64
	from  float64
	hints hints
}

// NewForecaster makes a Forecaster for loads that are one step apart. The step should divide a day,
// and is held to between a minute and an hour.
func NewForecaster(step time.Duration) *Forecaster {
	step = min(max(step, time.Minute), time.Hour)
	ahead := int64((Horizon + step - 1) / step)
	return &Forecaster{
		step: step, ahead: ahead, pending: make([]prediction, ahead),
		daily: newSeason(day/step, daysKept), weekly: newSeason(week/step, weeksKept),
	}
}

// Ahead is Horizon, rounded up to whole steps.
func (f *Forecaster) Ahead() time.Duration { return time.Duration(f.ahead) * f.step }

// Forecast is the load expected in the step that is Ahead of the latest one observed.
// It reports false until there has been one.
func (f *Forecaster) Forecast() (rate float64, ok bool) { return f.forecast, f.started }

// Observe takes the mean load of the step that holds a time. Steps may be left out. A load that is
// negative, not finite, or no later than the one before is ignored.
func (f *Forecaster) Observe(at time.Time, rate float64) {
	slot := at.Unix() / int64(f.step/time.Second)
	if !(rate >= 0 && rate <= maxRate) || slot < 0 || f.started && slot <= f.slot {
		return
	}
	load := math.Sqrt(rate)
	if !f.started || slot-f.slot > f.ahead {
		f.latest, f.quick, f.slow = load, load, load
	}
	p := &f.pending[slot%f.ahead]
	if p.slot == slot {
		f.blend.learn(p.hints, load-p.from, f.step)
	}
	// A surge is not expected again until it has come twice.
	credible := min(load, surprise*max(f.slow, f.daily.lastRound(slot), f.weekly.lastRound(slot)))
	f.quick += (load - f.quick) * weight(f.step, 15*time.Minute)
	f.slow += (load - f.slow) * weight(f.step, 3*time.Hour)

	*p = prediction{slot: slot + f.ahead, from: load, hints: hints{f.quick - load, f.slow - load, load - f.latest}}
	byDay := f.daily.hints(slot, f.ahead, load, seasonHints{})
	byWeek := f.weekly.hints(slot, f.ahead, load, byDay)
	copy(p.hints[levelHints:], byDay[:])
	copy(p.hints[levelHints+len(byDay):], byWeek[:])
	f.daily.observe(slot, load, credible)
	f.weekly.observe(slot, load, credible)

	f.started, f.slot, f.latest = true, slot, load
	root := max(0, load+f.blend.of(p.hints))
	f.forecast = min(root*root, maxRate)
}

// weight is the share that a new value gets in an average which remembers for about a span.
func weight(elapsed, span time.Duration) float64 {
	return -math.Expm1(-elapsed.Seconds() / span.Seconds())
}

// season is the usual load at each step of a day or a week.
type season struct {
	usual, last []float32
	rounds      []uint8 // that each has seen, up to kept
	kept        uint8
	// replaced is what the latest step's usual load was before that step.
	replaced     float64
	replacedSlot int64
}

// seasonHints are the change that usually comes next, the way to the usual load, and the change that usually came last.
type seasonHints [3]float64

func newSeason(steps time.Duration, kept uint8) season {
	return season{usual: make([]float32, steps), last: make([]float32, steps), rounds: make([]uint8, steps), kept: kept}
}

func (s *season) at(slot int64) (usual float64, known bool) {
	i := slot % int64(len(s.usual))
	return float64(s.usual[i]), s.rounds[i] > 0
}

func (s *season) lastRound(slot int64) float64 { return float64(s.last[slot%int64(len(s.last))]) }

func (s *season) observe(slot int64, load, credible float64) {
	i := slot % int64(len(s.usual))
	if s.rounds[i] > 0 {
		s.replaced, s.replacedSlot = float64(s.usual[i]), slot
	}
	s.rounds[i] = min(s.rounds[i]+1, s.kept)
	s.last[i] = float32(load)
	s.usual[i] += (float32(credible) - s.usual[i]) / float32(s.rounds[i])
}

// hints gives otherwise for a time that the season has not seen.
func (s *season) hints(slot, ahead int64, load float64, otherwise seasonHints) seasonHints {
	now, knowsNow := s.at(slot)
	next, knowsNext := s.at(slot + ahead)
	if !knowsNow || !knowsNext {
		return otherwise
	}
	h := seasonHints{next - now, next - load}
	if s.replacedSlot == slot-1 {
		h[2] = now - s.replaced
	}
	return h
}
