package sim

import (
	"cmp"
	"math"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/quantile"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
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
	interval time.Duration
	series   [][]sample    // for each instance, oldest first
	newest   time.Duration // of their samples, which is when package signals evaluates its queries
	jobs     sample        // the backlog has an exporter of its own
	// queues says that flyball_queue_length is the limiter's queue, not the requests in flight.
	queues bool

	latencySum, latencyCount float64
}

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
	p.interval = cmp.Or(w.scenario.Metrics.ScrapeInterval, DefaultScrapeInterval)
	p.series = make([][]sample, len(w.instances))
	p.jobs.at = -lookback
	for i := range w.instances {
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
	p, in := &w.prometheus, &w.instances[index]
	gauge := in.inFlight
	if p.queues {
		gauge = in.held
	}
	kept := p.inWindow(index, w.now)
	p.newest = w.now
	p.series[index] = append(append(p.series[index][:0], kept...), sample{w.now, in.latency, w.CPUSeconds(index), float64(gauge)})
}

func (p *prometheus) inWindow(index int, now time.Duration) []sample {
	samples := p.series[index]
	for len(samples) > 0 && samples[0].at <= now-adaptive.RateWindow(p.interval) {
		samples = samples[1:]
	}
	return samples
}

// MetricsUp reports whether Prometheus answers.
func (w *World) MetricsUp() bool {
	for _, o := range w.scenario.Metrics.Outages {
		if w.now >= o.At && w.now-o.At < o.For {
			return false
		}
	}
	return true
}

// Answered gives the number of answers so far, and the sum of their latencies in seconds.
func (w *World) Answered() (count, seconds float64) {
	return w.prometheus.latencyCount, w.prometheus.latencySum * 1e-9
}

// Read is what Prometheus now says of a measure: a built-in signal of package policy, or SignalBacklog.
func (w *World) Read(measure string) adaptive.Reading {
	p := &w.prometheus
	switch {
	case !w.MetricsUp():
		return adaptive.Reading{Missing: "Prometheus is down"}
	case measure == SignalBacklog && w.now-p.jobs.at < lookback:
		return adaptive.Reading{Value: p.jobs.gauge, Age: w.now - p.jobs.at, Interval: p.interval}
	case measure == SignalBacklog, w.now-p.newest >= adaptive.RateWindow(p.interval):
		return adaptive.Reading{Missing: "no samples"}
	}
	reading := adaptive.Reading{Age: never, Interval: p.interval}
	needed := 1
	if measure != policy.SignalQueue {
		reading.Window, needed = adaptive.RateWindow(p.interval), 2
	}
	var rates [limiter.Buckets + 1]float64
	instances := 0.0
	for i := range w.serving {
		samples := p.inWindow(i, p.newest)
		if len(samples) < needed {
			continue
		}
		first, last := &samples[0], &samples[len(samples)-1]
		instances++
		reading.Age = min(reading.Age, w.now-last.at)
		switch measure {
		case policy.SignalQueue:
			reading.Value += last.gauge
		case policy.SignalCPU:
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
	if reading.Value /= instances; measure == policy.SignalP99 {
		reading.Value = percentileOfRates(&rates)
	}
	if math.IsNaN(reading.Value) {
		reading.Value, reading.Missing = 0, "no requests finished"
	}
	return reading
}

func percentileOfRates(rates *[limiter.Buckets + 1]float64) float64 {
	var cumulative [len(rates)]quantile.Bucket
	count := 0.0
	for i, rate := range rates {
		count += rate
		cumulative[i] = quantile.Bucket{Bound: limiter.BucketBound(i).Seconds(), Count: count}
	}
	cumulative[limiter.Buckets].Bound = math.Inf(1)
	return quantile.Of(0.99, cumulative[:])
}
