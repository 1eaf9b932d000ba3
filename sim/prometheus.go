package sim

import (
	"math"
	"slices"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/quantile"
	"github.com/flyball/flyball/limiter"
)

// buckets counts latencies between the limiter's bounds. The service keeps its own, because
// there are laws and gateways with no limiter.Limiter to see requests finish.
type buckets [limiter.Buckets + 1]int64

func (b *buckets) observe(d time.Duration) {
	// There are four buckets to a doubling, so a float's exponent and first two bits number them.
	ratio := float64(max(0, d-1)) / float64(limiter.BucketBound(0))
	b[min(max(int(math.Float64bits(ratio)>>50)-1023<<2+1, 0), limiter.Buckets)]++
}

// prometheus holds what has been scraped and is still of use.
type prometheus struct {
	interval  time.Duration
	exporters []*exporter
	jobs      sample // the backlog has an exporter of its own

	latencySum, latencyCount float64
}

// exporter is the metrics of one policy.
type exporter struct {
	index     int       // in prometheus.exporters
	endpoint  *endpoint // whose policy it is
	instances []exported
	newest    time.Duration // of their samples, which is when package signals evaluates its queries
	// queues says that flyball_queue_length is the limiter's queue, not the requests in flight.
	queues bool
}

// exported is the metrics of one policy in one instance.
type exported struct {
	latency  buckets
	inFlight int      // from admission to answer
	held     int      // in the limiter's queue
	series   []sample // oldest first
}

func (w *World) addExporter(e *endpoint) *exporter {
	x := &exporter{index: len(w.prometheus.exporters), endpoint: e, instances: make([]exported, w.Instances())}
	w.prometheus.exporters = append(w.prometheus.exporters, x)
	return x
}

// sample is one scrape of one instance: its latency histogram, its CPU counter and its queue gauge.
type sample struct {
	at      time.Duration
	latency buckets
	cpu     float64
	gauge   float64
}

// lookback is how long Prometheus goes on giving a gauge's last sample.
const lookback = 5 * time.Minute

func (w *World) startScraping() {
	p := &w.prometheus
	p.interval = w.scenario.Metrics.Interval()
	p.jobs.at = -lookback
	for i := range w.Instances() {
		w.repeat(w.phase(p.interval), p.interval, func(time.Duration) { w.scrape(i) })
	}
	w.repeat(w.phase(p.interval), p.interval, func(now time.Duration) {
		if w.MetricsUp() {
			p.jobs.at, p.jobs.gauge = now, float64(w.drain())
		}
	})
}

func (w *World) scrape(index int) {
	if !w.MetricsUp() || index >= w.serving {
		return
	}
	for _, x := range w.prometheus.exporters {
		in := &x.instances[index]
		gauge := in.inFlight
		if x.queues {
			gauge = in.held
		}
		kept := w.prometheus.inWindow(in.series, w.now)
		cpu := x.endpoint.instances[index].cpuSeconds(w.now)
		in.series = append(append(in.series[:0], kept...), sample{w.now, in.latency, cpu, float64(gauge)})
		x.newest = w.now
	}
}

func (p *prometheus) inWindow(samples []sample, now time.Duration) []sample {
	for len(samples) > 0 && samples[0].at <= now-builtin.RateWindow(p.interval) {
		samples = samples[1:]
	}
	return samples
}

// modelled reports whether a sample holds the metric that a built-in signal reads.
func modelled(signal builtin.Signal) bool {
	return slices.ContainsFunc([]string{builtin.P99, builtin.CPU, builtin.Queue}, func(name string) bool {
		known, _ := builtin.Find(name)
		return known.Metric == signal.Metric
	})
}

// query stands in for package signals and Prometheus: it reads the backlog, or a built-in signal as
// package builtin defines it.
func (w *World) query(x *exporter, measure string) adaptive.Reading {
	p := &w.prometheus
	switch {
	case !w.MetricsUp():
		return adaptive.Reading{Missing: "Prometheus is down"}
	case measure == signalBacklog && w.now-p.jobs.at < lookback:
		return adaptive.Reading{Value: p.jobs.gauge, Age: w.now - p.jobs.at, Interval: p.interval}
	case measure == signalBacklog, w.now-x.newest >= builtin.RateWindow(p.interval):
		return adaptive.Reading{Missing: "no samples"}
	}
	signal, _ := builtin.Find(measure)
	if !modelled(signal) {
		return adaptive.Reading{Missing: "the simulator has no model of " + measure}
	}
	reading := adaptive.Reading{Age: never, Window: signal.Window(p.interval), Interval: p.interval}
	var rates [limiter.Buckets + 1]float64
	instances := 0.0
	for i := range w.serving {
		samples := p.inWindow(x.instances[i].series, x.newest)
		if len(samples) == 0 || len(samples) == 1 && !signal.Gauge {
			continue
		}
		first, last := &samples[0], &samples[len(samples)-1]
		instances++
		reading.Age = min(reading.Age, w.now-last.at)
		switch {
		case signal.Gauge:
			reading.Value += last.gauge
		case signal.Quantile == 0:
			reading.Value += (last.cpu - first.cpu) / (last.at - first.at).Seconds()
		default:
			perSecond := 1 / (last.at - first.at).Seconds()
			for b := range rates {
				rates[b] += float64(last.latency[b]-first.latency[b]) * perSecond
			}
		}
	}
	if instances == 0 {
		return adaptive.Reading{Missing: "no samples"}
	}
	reading.Value /= instances
	if signal.Quantile > 0 {
		reading.Value = quantileOfRates(signal.Quantile, &rates)
	}
	if math.IsNaN(reading.Value) {
		reading.Value, reading.Missing = 0, "no requests finished"
	}
	return reading
}

func quantileOfRates(q float64, rates *[limiter.Buckets + 1]float64) float64 {
	var cumulative [len(rates)]quantile.Bucket
	count := 0.0
	for i, rate := range rates {
		count += rate
		cumulative[i] = quantile.Bucket{Bound: limiter.BucketBound(i).Seconds(), Count: count}
	}
	cumulative[limiter.Buckets].Bound = math.Inf(1)
	return quantile.Of(q, cumulative[:])
}
