package signals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
)

const (
	// pollsPerInterval caps how often a feed is fetched while targets are scraped at staggered times,
	// or a sample is overdue.
	pollsPerInterval = 10
	// longestRetry caps the wait after a failure.
	longestRetry = 5 * time.Second
)

// feedKey is what a feed asks for. Signals with the same key share one feed.
type feedKey struct {
	// builtin names a built-in signal, whose label matchers are in text. Otherwise text is a query.
	builtin, text string
	cluster       cluster // of a built-in signal
}

// feed is one query and what is known of the series behind it.
type feed struct {
	feedKey
	signal builtin.Signal // of a built-in signal
	window time.Duration  // of a PromQL signal
	// origins need no lock: only the one refresh in progress uses them.
	origins []*origin

	// Prometheus.mu guards the rest.
	busy   bool
	due    time.Time
	latest answer
}

// answer is the outcome of one refresh.
type answer struct {
	asked  time.Time
	err    error
	series model.Vector
	// values and ages are by policy; a PromQL signal's age is under "". Ages are as of asked.
	values   map[string]float64
	ages     map[string]time.Duration
	interval time.Duration
}

func newFeed(key feedKey) *feed {
	f := &feed{feedKey: key}
	if key.builtin != "" {
		f.signal, _ = builtin.Find(key.builtin)
		f.origins = []*origin{{selector: selector{name: metricOf(f.signal), matchers: key.text}, byPolicy: true, cluster: key.cluster}}
		if f.signal.Quantile > 0 {
			f.origins[0].native = &selector{name: f.signal.Metric, matchers: key.text}
		}
		return f
	}
	var selectors []selector
	selectors, f.window = inspect(key.text)
	for _, s := range selectors {
		f.origins = append(f.origins, &origin{selector: s})
	}
	return f
}

// metricOf names a metric with one series for each agent that reports a built-in signal.
func metricOf(b builtin.Signal) string {
	if b.Quantile > 0 {
		return b.Metric + "_count"
	}
	return b.Metric
}

func (f *feed) builtinQuery(interval time.Duration) string {
	window, series := model.Duration(builtin.RateWindow(interval)), f.origins[0].selector
	own := func(format string, args ...any) string { return f.cluster.only(fmt.Sprintf(format, args...)) }
	// Each "and" leaves out agents that have gone, which would otherwise drag on the mean.
	switch {
	case f.signal.Quantile > 0:
		// The last part marks an idle service with -1, since VictoriaMetrics drops the NaN that Prometheus gives.
		return fmt.Sprintf("histogram_quantile(%[1]v, sum by (policy, le) (%[2]s)) or histogram_quantile(%[1]v, sum by (policy) (%[3]s))"+
			" or (sum by (policy) (%[4]s) == 0) - 1", f.signal.Quantile, own("rate(%s_bucket{%s}[%v])", f.signal.Metric, f.text, window),
			own("rate(%s{%s}[%v])", f.signal.Metric, f.text, window), own("rate(%v[%v])", series, window))
	case !f.signal.Gauge:
		return "avg by (policy) (" + own("rate(%v[%v]) and %[1]v", series, window) + ")"
	case interval == 0:
		return "avg by (policy) (" + own("%v", series) + ")"
	}
	return "avg by (policy) (" + own("%v and count_over_time(%[1]v[%v])", series, window) + ")"
}

// fetch asks for ages before values, so that a value is never older than its age says.
func (p *Prometheus) fetch(ctx context.Context, f *feed) answer {
	a := answer{asked: p.now(), ages: map[string]time.Duration{}}
	var probeErr error
	for i := 0; i < len(f.origins) && probeErr == nil; i++ {
		o := f.origins[i]
		probeErr = p.probe(ctx, o)
		if f.builtin == "" && cannotEvaluate(probeErr) {
			// timestamp() fails on a selector that spans metric names. That is no fault of the query.
			o.ages, probeErr = nil, nil
		}
		a.interval = max(a.interval, o.interval)
		for name, age := range o.ages {
			a.ages[name] = max(a.ages[name], age) // a result is as old as its oldest ingredient
		}
	}
	switch {
	case f.builtin == "":
		// The query's own error comes first: its positions refer to what the operator wrote.
		a.series, a.err = p.instant(ctx, f.text, time.Time{})
		a.err = cmp.Or(a.err, probeErr)
		if a.err == nil && len(a.series) == 1 && len(a.ages) == 0 {
			a.err = p.checkNotEnded(ctx, f)
		}
	case probeErr != nil || len(a.ages) == 0:
		a.err = probeErr
	default:
		// Past the newest sample, rate() would count the silence as idleness.
		a.series, a.err = p.instant(ctx, f.builtinQuery(a.interval), f.origins[0].newest)
		a.values = map[string]float64{}
		for _, s := range a.series {
			a.values[string(s.Metric[policyLabel])] = float64(s.Value)
		}
	}
	return a
}

func cannotEvaluate(err error) bool {
	refusal, ok := errors.AsType[*v1.Error](err)
	return ok && (refusal.Type == v1.ErrExec || refusal.Type == v1.ErrBadData)
}

// checkNotEnded is for a value with no current series behind it. That is fine for `x or vector(0)`,
// but not when a range is still answering from series that have ended.
func (p *Prometheus) checkNotEnded(ctx context.Context, f *feed) error {
	if f.window == 0 {
		return nil
	}
	for _, o := range f.origins {
		if o.ages == nil {
			continue
		}
		old, err := p.instant(ctx, fmt.Sprintf("count(last_over_time(%v[%v]))", o.selector, model.Duration(f.window)), time.Time{})
		if err != nil {
			return err
		}
		if len(old) > 0 {
			return fmt.Errorf("stale: %v has no current series", o.selector)
		}
	}
	return nil
}

// pause is how long the answer cannot change for.
func (f *feed) pause(a answer) time.Duration {
	if a.err != nil {
		return min(a.interval/pollsPerInterval, longestRetry)
	}
	pause := a.interval
	for _, o := range f.origins {
		switch {
		case len(o.ages) > 0 && o.interval > 0:
			pause = min(pause, max(o.interval-o.oldest, o.interval/pollsPerInterval))
		case len(a.ages) == 0:
			pause = min(pause, a.interval/pollsPerInterval)
		}
	}
	return pause
}

// reading gives a policy's part of the latest answer, and its outcome.
func (f *feed) reading(policyName string, now time.Time) (adaptive.Reading, string) {
	a := &f.latest
	switch {
	case a.asked.IsZero():
		return adaptive.Reading{Missing: notYet}, outcomeEmpty
	case a.err != nil:
		return adaptive.Reading{Missing: clip("Prometheus: " + a.err.Error()), Interval: a.interval}, outcomeFailed
	}
	r := adaptive.Reading{Interval: a.interval, Window: f.window, Age: now.Sub(a.asked)}
	var outcome string
	if f.builtin == "" {
		r.Age += a.ages[""]
		r.Value, outcome, r.Missing = single(a.series)
		return r, outcome
	}
	r.Window = f.signal.Window(a.interval)
	age, reported := a.ages[policyName]
	r.Age += age
	switch value, found := a.values[policyName]; {
	case !reported:
		r.Missing, outcome = fmt.Sprintf(noSeries, metricOf(f.signal)), outcomeEmpty
	case !found && a.interval > 0 && age > 2*a.interval:
		r.Missing, outcome = fmt.Sprintf("stale: %v old", r.Age.Round(time.Second)), outcomeEmpty
	case !found:
		r.Missing, outcome = oneOnly, outcomeEmpty
	case (math.IsNaN(value) || value < 0) && f.signal.Quantile > 0:
		r.Missing, outcome = fmt.Sprintf(idle, r.Window), outcomeNaN
	default:
		r.Value, outcome, r.Missing = finite(value)
	}
	return r, outcome
}

// single gives the value of a result that should be one series, or else why it has none.
func single(series model.Vector) (value float64, outcome, missing string) {
	switch {
	case len(series) == 0:
		return 0, outcomeEmpty, "the query gives no series"
	case len(series) > 1:
		return 0, outcomeSeveral, fmt.Sprintf("the query gives %d series; reduce them to one with sum(), max() or avg()", len(series))
	case series[0].Histogram != nil:
		return 0, outcomeFailed, "the query gives a histogram; reduce it with histogram_quantile()"
	}
	return finite(float64(series[0].Value))
}

func finite(x float64) (value float64, outcome, missing string) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, outcomeNaN, fmt.Sprintf("the value is %v", x)
	}
	return x, outcomeOK, ""
}
