package agent

import (
	"cmp"
	"math"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent/internal/refusals"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// collector reads the limiters at scrape time, so metrics add nothing to a request.
// docs/operations.md lists them.
type collector struct {
	agent *Agent
	cpu   *cpuMeter // nil if CPU is left out
	all   []*prometheus.Desc

	admitted, refused, shadowed, duration, waits     *prometheus.Desc
	inFlight, queueLength, rateLimit, inFlightLimit  *prometheus.Desc
	keys, refusedKeys, evicted, overflowed, cpuBusy  *prometheus.Desc
	guardState, guardReason, guardCap, guardBaseline *prometheus.Desc
	fallbacks, firstToken, byPriority                *prometheus.Desc
	unknownPlans                                     *prometheus.Desc
	info                                             *prometheus.Desc
	policies, missing, badValues, age, led, revision *prometheus.Desc
}

func newCollector(a *Agent, cpu *cpuMeter) *collector {
	c := &collector{agent: a, cpu: cpu}
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		c.all = append(c.all, prometheus.NewDesc("flyball_"+name, help, labels, nil))
		return c.all[len(c.all)-1]
	}
	c.admitted = desc("requests_admitted_total", "Requests that the policy admitted.", "policy")
	c.refused = desc("requests_refused_total", "Requests that the policy refused.", "policy", "reason")
	c.byPriority = desc("requests_refused_by_priority_total", "Requests that the policy refused, except in Allow and AllowKey.", "policy", "priority")
	c.shadowed = desc("requests_shadowed_total", "Requests that went ahead only because of shadow mode.", "policy", "reason")
	c.fallbacks = desc("fallback_decisions_total", "Decisions made by the fallback, for want of Redis.", "policy")
	c.duration = desc("request_duration_seconds", "Latency of admitted requests, without their wait.", "policy")
	c.firstToken = desc("first_token_seconds", "Time to the first content of admitted streams, without their wait.", "policy")
	c.waits = desc("wait_duration_seconds", "Time spent in the queue or held by a leaky bucket.", "policy")
	c.inFlight = desc("in_flight_requests", "Admitted requests that have not finished.", "policy")
	c.queueLength = desc("queue_length", "Requests in the policy's queue or, if it has none, in flight.", "policy")
	c.rateLimit = desc("rate_limit", "The rate that this agent enforces, a second.", "policy")
	c.inFlightLimit = desc("in_flight_limit", "The lower of the guard's cap and the concurrency cap.", "policy")
	c.guardState = desc("guard_state", "1 for the state that the guard is in.", "policy", "state")
	c.guardReason = desc("guard_reason", "1 for the reason of the guard's latest move.", "policy", "reason")
	c.guardCap = desc("guard_cap", "The guard's cap on requests in flight.", "policy")
	c.guardBaseline = desc("guard_baseline_seconds", "Mean latency of a request that meets no queue.", "policy")
	c.keys = desc("keys", "Keys remembered.", "policy")
	c.refusedKeys = desc("refused_keys", "Estimate of distinct keys refused in the last one to two minutes.", "policy")
	c.evicted = desc("keys_evicted_total", "Lightly used keys forgotten to stay within max_keys.", "policy")
	c.overflowed = desc("requests_overflowed_total", "Requests that shared an allowance because max_keys was reached.", "policy")
	c.unknownPlans = desc("unknown_plan_requests_total", "Requests that named a plan which the policy does not have.", "policy", "plan")
	c.cpuBusy = desc("cpu_busy_seconds_total", "CPU seconds divided by the cores that may be used.", "policy")
	c.info = desc("agent_info", "Always 1, with the cluster whose etcd this agent follows as a label.", builtin.ClusterLabel)
	c.policies = desc("agent_policies", "Policies that this agent knows.")
	c.missing = desc("agent_limiters_without_policy", "Limiters that admit everything because they have no policy.")
	c.badValues = desc("agent_bad_values_total", "Settings, overrides and files refused as invalid.")
	c.age = desc("agent_staleness_seconds", "Time since etcd last answered.")
	c.led = desc("agent_controller_present", "Whether etcd showed a live controller.")
	c.revision = desc("agent_applied_revision", "The etcd revision of the settings in force.")
	return c
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, d := range c.all {
		ch <- d
	}
	if c.agent.redis != nil {
		c.agent.redis.Describe(ch)
	}
}

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	a := c.agent
	a.mu.Lock()
	limiters, cluster := slices.Clone(a.limiters), cmp.Or(a.sources.cluster, "none")
	a.mu.Unlock()
	ch <- prometheus.MustNewConstMetric(c.info, prometheus.GaugeValue, 1, cluster)

	var missing float64
	var wantCPU []string
	for _, l := range limiters {
		p := l.Policy()
		if p == nil {
			missing++
			continue
		}
		c.collectPolicy(emitter{ch, p.Name}, l, p)
		if p.Adapt != nil && p.Adapt.CPU > 0 {
			wantCPU = append(wantCPU, p.Name)
		}
	}
	if c.cpu != nil && len(wantCPU) > 0 {
		busy := c.cpu.busySeconds()
		for _, name := range wantCPU {
			emitter{ch, name}.counter(c.cpuBusy, busy)
		}
	}
	ch <- prometheus.MustNewConstMetric(c.missing, prometheus.GaugeValue, missing)
	c.collectStatus(ch, a.Status())
	if a.redis != nil {
		a.redis.Collect(ch)
	}
}

func (c *collector) collectStatus(ch chan<- prometheus.Metric, s Status) {
	ch <- prometheus.MustNewConstMetric(c.policies, prometheus.GaugeValue, float64(len(s.Policies)))
	ch <- prometheus.MustNewConstMetric(c.badValues, prometheus.CounterValue, float64(s.BadValues))
	if !s.Etcd {
		return
	}
	ch <- prometheus.MustNewConstMetric(c.age, prometheus.GaugeValue, s.Staleness.Seconds())
	ch <- prometheus.MustNewConstMetric(c.led, prometheus.GaugeValue, oneIf(s.Controller))
	ch <- prometheus.MustNewConstMetric(c.revision, prometheus.GaugeValue, float64(s.Revision))
}

func (c *collector) collectPolicy(e emitter, l *Limiter, p *policy.Policy) {
	stats, params := l.Stats(), l.core.Params()
	e.counter(c.admitted, float64(stats.Requests[limiter.Admitted]))
	for r := limiter.Admitted + 1; int(r) < verdict.Reasons; r++ {
		e.counter(c.refused, float64(stats.Requests[r]), r.String())
		if params.Shadow || stats.Shadowed[r] > 0 {
			e.counter(c.shadowed, float64(stats.Shadowed[r]), r.String())
		}
	}
	c.collectPriorities(e, l, p)
	// A histogram is 76 series, which a policy that only calls Allow should not pay for.
	if params.FirstToken {
		e.histogram(c.firstToken, &stats.Latency, 1)
	} else if p.Target() > 0 || stats.Latency.Sum > 0 {
		e.histogram(c.duration, &stats.Latency, 1)
	}
	if params.QueueSize > 0 || stats.Waits.Sum > 0 {
		e.histogram(c.waits, &stats.Waits, 4)
	}
	e.gauge(c.inFlight, float64(stats.InFlight))
	if params.QueueSize > 0 {
		e.gauge(c.queueLength, float64(stats.Queued))
	} else {
		e.gauge(c.queueLength, float64(stats.InFlight))
	}
	if !params.Rule.Unlimited {
		e.gauge(c.rateLimit, params.Rule.Rate)
	}
	if limit := min(orInf(stats.Guard.Cap), orInf(float64(params.Concurrency))); !math.IsInf(limit, 1) {
		e.gauge(c.inFlightLimit, limit)
	}
	if stats.Guard.Cap > 0 {
		c.collectGuard(e, l, stats.Guard)
	}
	if params.Shared != nil {
		e.counter(c.fallbacks, float64(stats.Fallbacks))
	}
	if params.MaxKeys > 0 {
		e.gauge(c.keys, float64(stats.Keys))
		e.gauge(c.refusedKeys, stats.RefusedKeys)
		e.counter(c.evicted, float64(stats.Evicted))
		e.counter(c.overflowed, float64(stats.Overflowed))
	}
	if len(params.Plans) > 0 {
		for plan, requests := range l.core.UnknownPlans() {
			e.counter(c.unknownPlans, float64(requests), plan)
		}
	}
}

// collectPriorities is not a label of the count by reason, which would change what queries of that return.
func (c *collector) collectPriorities(e emitter, l *Limiter, p *policy.Policy) {
	var counts [refusals.Priorities]uint64
	for i := range counts {
		counts[i] = l.refused.byPriority[i].Load()
	}
	if slices.Max(counts[:]) == 0 && p.Priority.IsZero() {
		return
	}
	for priority := Low; priority <= Critical; priority++ {
		e.counter(c.byPriority, float64(counts[refusals.Rank(priority)]), priority.String())
	}
}

// collectGuard gives every state and reason a series, so that the share of time in each is a plain average.
func (c *collector) collectGuard(e emitter, l *Limiter, status limiter.GuardStatus) {
	c.agent.mu.Lock()
	g := l.control.DescribeGuard(status, l.busy.Load())
	c.agent.mu.Unlock()
	for _, state := range []limiter.GuardState{limiter.GuardCalm, limiter.GuardOverloaded, limiter.GuardProbing, limiter.GuardObserving} {
		e.gauge(c.guardState, oneIf(state.String() == g.State), state.String())
	}
	for _, reason := range limiter.GuardReasons() {
		e.gauge(c.guardReason, oneIf(reason.String() == g.Reason), reason.String())
	}
	e.gauge(c.guardCap, status.Cap)
	if status.Baseline > 0 {
		e.gauge(c.guardBaseline, status.Baseline.Seconds())
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// orInf reads zero as no limit.
func orInf(limit float64) float64 {
	if limit == 0 {
		return math.Inf(1)
	}
	return limit
}

// emitter sends one policy's metrics. A valid policy name is a valid label, so nothing here panics.
type emitter struct {
	ch     chan<- prometheus.Metric
	policy string
}

func (e emitter) counter(d *prometheus.Desc, value float64, labels ...string) {
	e.ch <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, value, append([]string{e.policy}, labels...)...)
}

func (e emitter) gauge(d *prometheus.Desc, value float64, labels ...string) {
	e.ch <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, append([]string{e.policy}, labels...)...)
}

// histogram keeps one bound in every step.
func (e emitter) histogram(d *prometheus.Desc, h *limiter.Histogram, step int) {
	buckets := make(map[float64]uint64, limiter.Buckets)
	var count uint64
	for i, n := range h.Counts {
		count += n
		if i < limiter.Buckets && i%step == 0 {
			buckets[limiter.BucketBound(i).Seconds()] = count
		}
	}
	e.ch <- prometheus.MustNewConstHistogram(d, count, h.Sum, buckets, e.policy)
}
