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
	"github.com/flyball/flyball/internal/quantile"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	bucketMetric = latencyMetric + "_bucket"
	maxLineBytes = 1 << 20
)

// scrape is one agent's metrics at one time, by policy.
type scrape struct {
	at       time.Time
	policies map[string]sample
}

type sample struct {
	// buckets are cumulative counts by upper bound.
	buckets map[float64]float64
	// cpu and queue have a value for each agent in the process, which is nearly always one.
	cpu, queue []float64
}

// parseMetrics reads the text format, keeping only the built-in signals' metrics of wanted policies.
func parseMetrics(body io.Reader, wanted map[string]bool) (map[string]sample, error) {
	var kept bytes.Buffer
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		name, _, _ := bytes.Cut(lines.Bytes(), []byte("{"))
		if name := string(name); name == bucketMetric || name == cpuMetric || name == queueMetric {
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
		if name := string(s.Metric[policyLabel]); wanted[name] {
			if samples[name], err = samples[name].with(s); err != nil {
				return nil, fmt.Errorf("%v: %w", s.Metric, err)
			}
		}
	}
	return samples, nil
}

func (s sample) with(series *model.Sample) (sample, error) {
	value := float64(series.Value)
	if !(value >= 0 && value <= math.MaxUint64) {
		return s, fmt.Errorf("%v is not a count", value)
	}
	switch series.Metric[model.MetricNameLabel] {
	case cpuMetric:
		s.cpu = append(s.cpu, value)
	case queueMetric:
		s.queue = append(s.queue, value)
	default:
		bound, err := strconv.ParseFloat(string(series.Metric[model.BucketLabel]), 64)
		if s.buckets == nil {
			s.buckets = map[float64]float64{}
		}
		if s.buckets[bound] += value; err != nil || !(bound >= 0) || len(s.buckets) > limiter.Buckets+1 {
			return s, fmt.Errorf("not one of an agent's %d buckets", limiter.Buckets+1)
		}
	}
	return s, nil
}

// fleet is the recent scrapes of each live agent.
type fleet struct {
	now      time.Time
	interval time.Duration
	agents   [][]scrape
	// failure describes a target that is down, if one is.
	failure string
}

func (f *fleet) reading(policyName string, signal policy.Signal) adaptive.Reading {
	if signal.Query != "" {
		return adaptive.Reading{Missing: "a PromQL signal needs a Prometheus"}
	}
	r := adaptive.Reading{Interval: f.interval}
	if len(f.agents) == 0 {
		r.Missing = cmp.Or(f.failure, notYet)
		return r
	}
	if signal.Name != policy.SignalQueue {
		r.Window = adaptive.RateWindow(f.interval)
	}
	var total tally
	r.Missing = cmp.Or(f.failure, fmt.Sprintf(noSeries, metricOf(signal.Name)))
	for _, history := range f.agents {
		last := history[len(history)-1]
		if !last.policies[policyName].has(signal.Name) {
			continue
		}
		if age := f.now.Sub(last.at); r.Missing != oneOnly || age < r.Age {
			r.Age, r.Missing = age, oneOnly
		}
		r.Window = max(r.Window, total.add(history, policyName, signal.Name))
	}
	if total.agents == 0 {
		return r
	}
	r.Value, r.Missing = total.sum/total.agents, ""
	if signal.Name == policy.SignalP99 {
		if r.Value = total.p99(); math.IsNaN(r.Value) {
			r.Value, r.Missing = 0, fmt.Sprintf(idle, r.Window.Round(time.Second))
		}
	}
	return r
}

func (s sample) has(signal string) bool {
	switch signal {
	case policy.SignalP99:
		return len(s.buckets) > 0
	case policy.SignalCPU:
		return len(s.cpu) > 0
	}
	return len(s.queue) > 0
}

// tally adds up one signal of one policy over agents.
type tally struct {
	agents, sum float64
	buckets     map[float64]float64
}

// add counts an agent whose last scrape has the signal, and returns the span that it covered.
func (t *tally) add(history []scrape, policyName, signal string) (span time.Duration) {
	if signal == policy.SignalQueue {
		t.agents, t.sum = t.agents+1, t.sum+mean(history[len(history)-1].policies[policyName].queue)
		return 0
	}
	var busy float64
	for i := 1; i < len(history); i++ {
		before, after := history[i-1].policies[policyName], history[i].policies[policyName]
		if !before.has(signal) || !after.has(signal) {
			continue
		}
		if signal == policy.SignalP99 {
			t.addBuckets(before.buckets, after.buckets)
		} else if used := mean(after.cpu) - mean(before.cpu); used >= 0 {
			busy += used
		} else {
			continue // a restart, at an unknown time between the two
		}
		span += history[i].at.Sub(history[i-1].at)
	}
	if span > 0 {
		t.agents, t.sum = t.agents+1, t.sum+busy/span.Seconds()
	}
	return span
}

func (t *tally) addBuckets(before, after map[float64]float64) {
	if t.buckets == nil {
		t.buckets = map[float64]float64{}
	}
	for bound, count := range after {
		if count < before[bound] {
			before = nil // a restart: every bucket began again from zero
		}
	}
	for bound, count := range after {
		t.buckets[bound] += count - before[bound]
	}
}

func (t *tally) p99() float64 {
	var buckets []quantile.Bucket
	for _, bound := range slices.Sorted(maps.Keys(t.buckets)) {
		buckets = append(buckets, quantile.Bucket{Bound: bound, Count: t.buckets[bound]})
	}
	return quantile.Of(0.99, buckets)
}

func mean(values []float64) (m float64) {
	for _, v := range values {
		m += v / float64(len(values))
	}
	return m
}
