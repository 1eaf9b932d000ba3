package backtest

import (
	"fmt"
	"math"
	"time"

	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/sim/trace"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// maxSpan bounds the work that one stray date can cause.
	maxSpan = 3660 * day
)

// Score holds mean absolute errors, in requests a step. All are over the same points.
type Score struct {
	MAE float64 `json:"mae"`
	// NaiveMAE is that of the latest value.
	NaiveMAE float64 `json:"naive_mae"`
	// SeasonalNaiveMAE is that of the same time one Season before: "day" or "week", whichever did better.
	SeasonalNaiveMAE float64 `json:"seasonal_naive_mae"`
	Season           string  `json:"season"`
	// Mean is the mean of what was forecast.
	Mean   float64 `json:"mean"`
	Points int     `json:"points"`

	StepSeconds    float64 `json:"step_seconds"`
	HorizonSeconds float64 `json:"horizon_seconds"`
	// WarmUpSeconds is the start of the trace that was not scored, as a baseline had nothing to go on.
	WarmUpSeconds float64 `json:"warm_up_seconds"`
}

// Run forecasts from every step of the trace in turn, knowing only the steps up to it.
// A trace of under eight days is scored from its second day, and without last week as a baseline.
func Run(t *trace.Trace) (Score, error) {
	step, err := stepOf(&t.Summary)
	if err != nil {
		return Score{}, err
	}
	season, span := week, t.Summary.End.Sub(t.Summary.Start)
	if span < week+day {
		season = day
	}
	if span > maxSpan {
		return Score{}, fmt.Errorf("the trace runs from %s to %s; cut it to ten years with --trace.from and --trace.to",
			t.Summary.Start.Format(time.DateOnly), t.Summary.End.Format(time.DateOnly))
	}
	f := planning.NewForecaster(step)
	s := Score{StepSeconds: step.Seconds(), HorizonSeconds: f.Ahead().Seconds(), WarmUpSeconds: season.Seconds()}
	counts, forecasts := newPast(season, step), newPast(f.Ahead(), step)
	var daily, seasonal float64
	start := t.Summary.Start
	for count, err := range t.Counts(step) {
		if err != nil {
			return Score{}, err
		}
		forecast, latest, yesterday, lastSeason := forecasts.ago(f.Ahead()), counts.ago(f.Ahead()), counts.ago(day), counts.ago(season)
		if !math.IsNaN(count + latest + yesterday + lastSeason) {
			s.Points++
			s.Mean += count
			s.MAE += math.Abs(count - forecast)
			s.NaiveMAE += math.Abs(count - latest)
			daily += math.Abs(count - yesterday)
			seasonal += math.Abs(count - lastSeason)
		}
		f.Observe(start, count)
		start = start.Add(step)
		forecast, _ = f.Forecast()
		counts.add(count)
		forecasts.add(forecast)
	}
	if s.Points == 0 {
		return Score{}, fmt.Errorf("the trace is too short: it covers %v, and a back-test needs more than a day, "+
			"so that there is a same time yesterday to compare with", span.Round(time.Second))
	}
	s.Season, s.SeasonalNaiveMAE = "day", daily
	if seasonal < daily {
		s.Season, s.SeasonalNaiveMAE = "week", seasonal
	}
	n := float64(s.Points)
	s.Mean, s.MAE, s.NaiveMAE, s.SeasonalNaiveMAE = s.Mean/n, s.MAE/n, s.NaiveMAE/n, s.SeasonalNaiveMAE/n
	return s, nil
}

// stepOf is the finest step that fits the horizon and does not split the trace's own, which would
// let one value leak into the steps after it.
func stepOf(s *trace.Summary) (time.Duration, error) {
	for _, minutes := range []time.Duration{1, 2, 3, 5, 10, 15, 30, 60} {
		if step := minutes * time.Minute; step.Seconds() >= 0.99*s.StepSeconds {
			return step, nil
		}
	}
	return 0, fmt.Errorf("the trace has one value every %v; a back-test needs one at least every hour", time.Duration(s.StepSeconds)*time.Second)
}

// past holds the latest values of a series. Those from before its start are NaN.
type past struct {
	values []float64
	step   time.Duration
	count  int
}

func newPast(span, step time.Duration) *past {
	return &past{values: make([]float64, span/step), step: step}
}

func (p *past) add(value float64) {
	p.values[p.count%len(p.values)] = value
	p.count++
}

// ago counts back from the value that will be added next.
func (p *past) ago(d time.Duration) float64 {
	i := p.count - int(d/p.step)
	if i < 0 {
		return math.NaN()
	}
	return p.values[i%len(p.values)]
}
