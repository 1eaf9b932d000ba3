package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flyball/flyball/policy"
)

// These bounds keep a run's memory small and its arithmetic on time from overflowing.
const (
	maxInstances = 10_000
	maxRate      = 1e8
	maxRetries   = 16
	maxDuration  = 10 * 365 * 24 * time.Hour
	maxWork      = 24 * time.Hour
)

// Validate reports every field that cannot be simulated.
func (s *Scenario) Validate() error {
	var c checker
	c.require((len(s.Load) > 0) != (s.Arrivals != nil), "load: give either phases or arrivals")
	total := 0.0
	for i, p := range s.Load {
		c.require(p.For > 0, "load[%d]: its length must be positive", i)
		c.within(p.Rate, 0, maxRate, fmt.Sprintf("load[%d] rate", i))
		total += float64(p.For)
	}
	c.require(total <= float64(maxDuration), "load: longer than ten years")
	c.service(&s.Service)
	for i := range s.Changes {
		c.require(i == 0 || s.Changes[i].At >= s.Changes[i-1].At, "changes[%d]: earlier than the change before", i)
		c.change(&s.Changes[i], &s.Service, fmt.Sprintf("changes[%d]", i))
	}
	c.span(s.Deadline, "deadline")
	c.span(s.Clients.Timeout, "clients timeout")
	c.span(s.Clients.Backoff, "clients backoff")
	c.within(float64(s.Clients.Retries), 0, maxRetries, "clients retries")
	c.metrics(&s.Metrics)
	return errors.Join(c...)
}

type checker []error

func (c *checker) require(ok bool, format string, args ...any) {
	if !ok {
		*c = append(*c, fmt.Errorf(format, args...))
	}
}

func (c *checker) within(x, lowest, highest float64, field string) {
	c.require(x >= lowest && x <= highest, "%s: %v is not between %v and %v", field, x, lowest, highest)
}

// optional is within for a field that may be left at zero.
func (c *checker) optional(x, lowest, highest float64, field string) {
	if x != 0 {
		c.within(x, lowest, highest, field)
	}
}

func (c *checker) span(d time.Duration, field string) {
	c.require(d >= 0 && d <= maxWork, "%s: %v is not between 0s and %v", field, d, maxWork)
}

func (c *checker) service(s *Service) {
	c.optional(float64(s.Instances), 1, maxInstances, "service instances")
	c.require(s.Workers != 0 || s.Cores != 0, "service: give workers, cores or both")
	c.optional(float64(s.Workers), 1, 1e6, "service workers")
	c.optional(s.Cores, 0.01, 1e6, "service cores")
	c.within(s.Collapse, 0, 100, "service collapse")
	if len(s.Skew) > 0 {
		c.require(len(s.Skew) == s.size(), "service skew: %d weights for %d instances", len(s.Skew), s.size())
		c.require(slices.Max(s.Skew) > 0, "service skew: no instance gets any load")
	}
	for _, weight := range s.Skew {
		c.within(weight, 0, 1e9, "service skew")
	}
	c.require(len(s.Work) > 0, "service work: give at least one service time")
	c.work(s.Work, "service work")
	c.span(s.PauseEvery, "service time between pauses")
	c.require(s.Pause == 0 || s.Pause > 0 && s.PauseEvery >= max(2*s.Pause, time.Millisecond),
		"service pause: the time between pauses must be at least twice their length, and 1ms")
	c.span(s.Dependency.Latency, "dependency latency")
	c.within(s.Dependency.Spread, 0, 10, "dependency spread")
	c.within(float64(s.Dependency.Slots), 0, 1e6, "dependency slots")
	c.optional(s.Backlog.Drain, 1e-3, maxRate, "backlog drain")
	c.span(s.Backlog.Deadline, "backlog deadline")
}

func (c *checker) work(work []Work, field string) {
	for i, w := range work {
		c.require(w.Mean > 0 && w.Mean <= maxWork, "%s[%d] mean: %v is not between 1ns and %v", field, i, w.Mean, maxWork)
		c.within(w.Share, 0, 1e9, fmt.Sprintf("%s[%d] share", field, i))
		c.within(w.Spread, 0, 10, fmt.Sprintf("%s[%d] spread", field, i))
	}
}

func (c *checker) change(change *Change, s *Service, field string) {
	c.require(change.At >= 0, "%s: its time is negative", field)
	c.optional(float64(change.Workers), 1, 1e6, field+" workers")
	c.optional(change.Cores, 0.01, 1e6, field+" cores")
	c.optional(change.Speed, 1e-3, 1e3, field+" speed")
	c.work(change.Work, field+" work")
	c.span(change.DependencyLatency, field+" dependency latency")
	c.within(float64(change.DependencySlots), 0, 1e6, field+" dependency slots")
	c.optional(change.Drain, 1e-3, maxRate, field+" drain")
	c.require(change.Drain == 0 || s.Backlog.Drain > 0, "%s drain: the service has no backlog", field)
}

func (c *checker) metrics(m *Metrics) {
	c.require(m.ScrapeInterval == 0 || m.ScrapeInterval >= 100*time.Millisecond && m.ScrapeInterval <= time.Hour,
		"scrape interval: %v is not between 100ms and 1h", m.ScrapeInterval)
	for i, o := range m.Outages {
		c.require(o.At >= 0 && o.For > 0, "outages[%d]: it needs a time and a positive length", i)
	}
	known := []string{policy.SignalP99, policy.SignalCPU, policy.SignalQueue, SignalBacklog}
	for name, measure := range m.Signals {
		c.require(slices.Contains(known, measure), "signal %q: %q is not one of %q", name, measure, known)
	}
}
