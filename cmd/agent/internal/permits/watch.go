package permits

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/ends"
)

// mostWatches bounds the watches, and so the metrics' labels, as policies come and go.
const mostWatches = 10_000

type watchName struct{ via, policy string }

// watch follows the ends of one policy through one way in. The Keeper's mu guards it.
type watch struct {
	ends.Watch
	log *slog.Logger
	// needed says that the policy needs ends, and blind that its latest caller could not report them.
	needed, blind bool
	announced     bool // that it is silent
	expired       int
	usedAt        time.Duration
}

// watchLocked returns the watch of lead, a policy that needs ends, or else of first. Past mostWatches
// the policies of a way in share one.
func (k *Keeper) watchLocked(via string, lead, first *agent.Limiter, now time.Duration) *watch {
	name := watchName{via, cmp.Or(lead, first).Name()}
	if k.watches[name] == nil && len(k.watches) >= mostWatches {
		name.policy = ""
	}
	w := k.watches[name]
	if w == nil {
		w = &watch{log: k.log.With("via", via, "policy", name.policy)}
		k.watches[name] = w
	}
	w.needed, w.usedAt = lead != nil, now
	return w
}

// announce logs a change between silence and ends.
func (w *watch) announce() {
	silent := w.Silent() && w.needed
	switch {
	case silent && !w.announced:
		w.log.Error("The ends of requests have stopped arriving, so the rate alone decides: no guard, concurrency cap or queue. " +
			"Check that callers post /v1/done, or that the gateway's log lines reach the UDP port")
	case !silent && w.announced:
		w.log.Info("The ends of requests are arriving again, so the policy applies in full")
	}
	w.announced = silent
}

type descriptions struct{ missing, expired, unknown *prometheus.Desc }

func describe() descriptions {
	labels := []string{"policy", "via"}
	return descriptions{
		prometheus.NewDesc("flyball_ends_missing", "1 while the rate alone decides, because the ends of requests do not arrive.", labels, nil),
		prometheus.NewDesc("flyball_permits_expired_total", "Permits whose end did not come in time.", labels, nil),
		prometheus.NewDesc("flyball_ends_unknown_total", "Ends that were repeated, or for no permit of this agent.", nil, nil),
	}
}

// Describe implements prometheus.Collector.
func (k *Keeper) Describe(out chan<- *prometheus.Desc) {
	out <- k.metrics.missing
	out <- k.metrics.expired
	out <- k.metrics.unknown
}

// Collect implements prometheus.Collector.
func (k *Keeper) Collect(out chan<- prometheus.Metric) {
	now := k.lock()
	all := []prometheus.Metric{prometheus.MustNewConstMetric(k.metrics.unknown, prometheus.CounterValue, float64(k.unknown.Load()))}
	for name, w := range k.watches {
		if now-w.usedAt > ends.LongestLife { // it has no permits left, and its policy or gateway may be gone
			delete(k.watches, name)
			continue
		}
		missing := 0.0
		if w.needed && (w.blind || w.Silent()) {
			missing = 1
		}
		all = append(all,
			prometheus.MustNewConstMetric(k.metrics.missing, prometheus.GaugeValue, missing, name.policy, name.via),
			prometheus.MustNewConstMetric(k.metrics.expired, prometheus.CounterValue, float64(w.expired), name.policy, name.via))
	}
	k.mu.Unlock()
	for _, m := range all {
		out <- m
	}
}
