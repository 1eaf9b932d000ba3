package signals

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/quantile"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const maxLineBytes = 1 << 20

// scrape is one agent's metrics at one time, by policy.
type scrape struct {
	at       time.Time
	policies map[string]sample
}

// sample is one policy's metrics, by the name of their series.
type sample map[string]metric

type metric struct {
	// buckets are a histogram's cumulative counts, by upper bound.
	buckets map[float64]float64
	// values has a counter or a gauge for each agent in the process, which is nearly always one.
	values []float64
}

// parseMetrics reads the text format, keeping only the built-in signals' metrics of wanted policies.
func parseMetrics(body io.Reader, wanted map[string]bool) (map[string]sample, error) {
	signalOf := map[string]builtin.Signal{} // by the name of its series
	for _, b := range builtin.All() {
		signalOf[seriesOf(b)] = b
	}
	var kept bytes.Buffer
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		name, _, _ := bytes.Cut(lines.Bytes(), []byte("{"))
		if _, ok := signalOf[string(name)]; ok {
			kept.Write(lines.Bytes())
			kept.WriteByte('\n')
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return nil, err
	}
	series, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	if err != nil {
		return nil, err
	}
	samples := map[string]sample{}
	for _, s := range series {
		name, series := string(s.Metric[policyLabel]), string(s.Metric[model.MetricNameLabel])
		if !wanted[name] {
			continue
		}
		if samples[name] == nil {
			samples[name] = sample{}
		}
		samples[name][series], err = samples[name][series].with(s, signalOf[series])
		if err != nil {
			return nil, fmt.Errorf("%v: %w", s.Metric, err)
		}
	}
	return samples, nil
}

// seriesOf names the series that a built-in signal is worked out from.
func seriesOf(b builtin.Signal) string {
	if b.Quantile > 0 {
		return b.Metric + "_bucket"
	}
	return b.Metric
}

func (m metric) with(series *model.Sample, signal builtin.Signal) (metric, error) {
	value := float64(series.Value)
	if !(value >= 0 && value <= math.MaxUint64) {
		return m, fmt.Errorf("%v is not a count", value)
	}
	if signal.Quantile == 0 {
		m.values = append(m.values, value)
		return m, nil
	}
	bound, err := strconv.ParseFloat(string(series.Metric[model.BucketLabel]), 64)
	if m.buckets == nil {
		m.buckets = map[float64]float64{}
	}
	m.buckets[bound] += value
	if err != nil || !(bound >= 0) || len(m.buckets) > limiter.Buckets+1 {
		return m, fmt.Errorf("not one of an agent's %d buckets", limiter.Buckets+1)
	}
	return m, nil
}

// liveAgents is the recent scrapes of each live agent.
type liveAgents struct {
	now    time.Time
	agents [][]scrape
	// failure describes a target that is down, if one is.
	failure string
}

func (live *liveAgents) reading(policyName string, signal policy.Signal) adaptive.Reading {
	if signal.Query != "" {
		return adaptive.Reading{Missing: "a PromQL signal needs a Prometheus"}
	}
	r := adaptive.Reading{Interval: scrapeInterval}
	if len(live.agents) == 0 {
		r.Missing = cmp.Or(live.failure, notYet)
		return r
	}
	known, _ := builtin.Find(signal.Name)
	r.Window = known.Window(scrapeInterval)
	var total signalSum
	r.Missing = cmp.Or(live.failure, fmt.Sprintf(noSeries, metricOf(known)))
	for _, history := range live.agents {
		last := history[len(history)-1]
		if !last.policies[policyName].has(known) {
			continue
		}
		if age := live.now.Sub(last.at); r.Missing != oneOnly || age < r.Age {
			r.Age, r.Missing = age, oneOnly
		}
		r.Window = max(r.Window, total.add(history, policyName, known))
	}
	if total.agents == 0 {
		return r
	}
	r.Value, r.Missing = total.sum/total.agents, ""
	if known.Quantile > 0 {
		r.Value = total.quantile(known.Quantile)
		if math.IsNaN(r.Value) {
			r.Value, r.Missing = 0, fmt.Sprintf(idle, r.Window.Round(time.Second))
		}
	}
	return r
}

func (s sample) has(signal builtin.Signal) bool {
	_, found := s[seriesOf(signal)]
	return found
}

// signalSum adds up one signal of one policy over agents.
type signalSum struct {
	agents, sum float64
	buckets     map[float64]float64
}

// add counts an agent whose last scrape has the signal, and returns the span that it covered.
func (s *signalSum) add(history []scrape, policyName string, signal builtin.Signal) (span time.Duration) {
	if signal.Gauge {
		s.agents, s.sum = s.agents+1, s.sum+mean(history[len(history)-1].policies[policyName][seriesOf(signal)].values)
		return 0
	}
	var busy float64
	series := seriesOf(signal)
	for i := 1; i < len(history); i++ {
		before, after := history[i-1].policies[policyName], history[i].policies[policyName]
		if !before.has(signal) || !after.has(signal) {
			continue
		}
		if signal.Quantile > 0 {
			s.addBuckets(before[series].buckets, after[series].buckets)
		} else if used := mean(after[series].values) - mean(before[series].values); used >= 0 {
			busy += used
		} else {
			continue // a restart, at an unknown time between the two
		}
		span += history[i].at.Sub(history[i-1].at)
	}
	if span > 0 {
		s.agents, s.sum = s.agents+1, s.sum+busy/span.Seconds()
	}
	return span
}

func (s *signalSum) addBuckets(before, after map[float64]float64) {
	if s.buckets == nil {
		s.buckets = map[float64]float64{}
	}
	for bound, count := range after {
		if count < before[bound] {
			before = nil // a restart: every bucket began again from zero
		}
	}
	for bound, count := range after {
		s.buckets[bound] += count - before[bound]
	}
}

func (s *signalSum) quantile(q float64) float64 {
	var buckets []quantile.Bucket
	for _, bound := range slices.Sorted(maps.Keys(s.buckets)) {
		buckets = append(buckets, quantile.Bucket{Bound: bound, Count: s.buckets[bound]})
	}
	return quantile.Of(q, buckets)
}

func mean(values []float64) (m float64) {
	for _, v := range values {
		m += v / float64(len(values))
	}
	return m
}
