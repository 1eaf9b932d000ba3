package loop

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// metricPrefix keeps these apart from the agents' metrics, which dashboards sum.
const metricPrefix = "flyball_controller_"

// metrics reports the Status at each scrape, so a removed policy leaves no series behind.
type metrics struct {
	controller       *Controller
	tick             prometheus.Histogram
	writes, failures prometheus.Counter

	descs                                                  []*prometheus.Desc
	leader, fileInForce, fileDiffers, etcdUp, behind, lost *prometheus.Desc
	rate, budget, offered, admitted, agents, overrides     *prometheus.Desc
	decision, reading, target, age, missing                *prometheus.Desc
	partial                                                *prometheus.Desc
}

func newMetrics(c *Controller) *metrics {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: metricPrefix + name, Help: help})
	}
	m := &metrics{
		controller: c,
		tick: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: metricPrefix + "tick_duration_seconds", Help: "Time taken to decide and publish every policy.",
		}),
		writes:   counter("setting_writes_total", "Settings written to etcd or deleted from it."),
		failures: counter("tick_failures_total", "Ticks that could not publish everything."),
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc(metricPrefix+name, help, labels, nil)
		m.descs = append(m.descs, desc)
		return desc
	}
	m.leader = gauge("leader", "1 if this controller leads.")
	m.fileInForce = gauge("config_ok", "0 while the policy file on disk is one that was refused.")
	m.fileDiffers = gauge("config_differs", "1 while this controller's policy file is not the one that is published.")
	m.lost = gauge("agents_lost", "Agents that left etcd in the last few minutes without being closed.")
	m.etcdUp = gauge("etcd_up", "0 while etcd is not answering.")
	m.behind = gauge("agents_behind", "Live agents that have not applied the latest policies and overrides.")
	m.rate = gauge("rate_limit", "The limit in force, a second, including any pin. Absent while no rate applies.", "policy")
	m.budget = gauge("latency_budget_seconds", "The latency budget of the agents' guards.", "policy")
	m.offered = gauge("offered_rate", "Load offered a second, as the agents last reported it.", "policy")
	m.admitted = gauge("admitted_rate", "Load admitted a second, as the agents last reported it.", "policy")
	m.agents = gauge("agents", "Live agents that use the policy.", "policy")
	m.overrides = gauge("override_remaining_seconds", "Time left of an override in force.", "policy")
	m.partial = gauge("partial_overrides", "Keys that are blocked or pinned, and 1 for a shed.", "policy", "kind")
	m.decision = gauge("decision", "1 for the reason of the current decision.", "policy", "reason")
	m.reading = gauge("signal_reading", "A signal's latest usable reading.", "policy", "signal")
	m.target = gauge("signal_target", "A signal's target.", "policy", "signal")
	m.age = gauge("signal_age_seconds", "Age of the newest sample behind the reading.", "policy", "signal")
	m.missing = gauge("signal_missing", "1 while a signal has no usable reading.", "policy", "signal")
	return m
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range append(m.descs, m.tick.Desc(), m.writes.Desc(), m.failures.Desc()) {
		out <- desc
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	out <- m.tick
	out <- m.writes
	out <- m.failures
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
	status := m.controller.Status()
	gauge(m.leader, oneIf(status.Role == roleLeader))
	gauge(m.fileInForce, oneIf(!status.FileRefused))
	gauge(m.fileDiffers, oneIf(m.controller.differs.Load()))
	gauge(m.etcdUp, oneIf(!status.Stale))
	if status.Role != roleLeader {
		return // so that a sum over controllers counts each policy once
	}
	gauge(m.behind, float64(len(Behind(status.Agents))))
	gauge(m.lost, float64(len(Lost(status.Agents))))
	for _, p := range status.Policies {
		if !p.Unlimited {
			gauge(m.rate, p.Rate, p.Name)
		}
		if p.Budget > 0 {
			gauge(m.budget, p.Budget, p.Name)
		}
		gauge(m.offered, p.Load.Offered, p.Name)
		gauge(m.admitted, p.Load.Admitted, p.Name)
		gauge(m.agents, float64(p.Agents), p.Name)
		if len(p.Overrides) > 0 {
			last := slices.MaxFunc(p.Overrides, func(a, b Override) int { return a.Expires.Compare(b.Expires) })
			gauge(m.overrides, time.Until(last.Expires).Seconds(), p.Name)
		}
		for kind, n := range p.CountPartial() {
			gauge(m.partial, float64(n), p.Name, kind)
		}
		if p.Decision.Reason != "" {
			gauge(m.decision, 1, p.Name, string(p.Decision.Reason))
		}
		for _, s := range p.Signals {
			gauge(m.target, s.Target, p.Name, s.Name)
			gauge(m.missing, oneIf(s.Reading == nil), p.Name, s.Name)
			if s.Reading != nil {
				gauge(m.reading, *s.Reading, p.Name, s.Name)
				gauge(m.age, s.Age, p.Name, s.Name)
			}
		}
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
