package sim

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/policy"
)

// These bounds keep a run's memory small and its arithmetic on time from overflowing.
const (
	maxInstances = 10_000
	maxEndpoints = 16
	minSlice     = 100 * time.Microsecond
	maxRate      = 1e8
	maxTokens    = 1e9
	maxRetries   = 16
	maxDuration  = 10 * 365 * 24 * time.Hour
	maxWork      = 24 * time.Hour
)

// Validate reports every field that cannot be simulated.
func (s *Scenario) Validate() error {
	var c checker
	c.require((len(s.Load) > 0) != (s.Arrivals != nil), "load: give either phases or arrivals")
	c.load(s.Load, "load")
	c.service(&s.Service)
	c.require(s.Service.Model == nil || len(s.Endpoints) == 0 && s.Clients.Slow == SlowClients{}, "service model: it cannot have further endpoints or slow clients")
	c.endpoints(s)
	for i := range s.Changes {
		c.require(i == 0 || s.Changes[i].At >= s.Changes[i-1].At, "changes[%d]: earlier than the change before", i)
		c.change(&s.Changes[i], s, fmt.Sprintf("changes[%d]", i))
	}
	c.require(!s.Gateway || s.Service.Model == nil, "gateway: one reports no first token, so it cannot guard a model")
	if s.Ends != nil {
		c.require(s.Gateway, "ends: they need a gateway")
		c.within(s.Ends.Lost, 0, 1, "ends lost")
		c.span(s.Ends.Delay, "ends delay")
	}
	c.span(s.Deadline, "deadline")
	c.require(s.ScoreFrom >= 0 && s.ScoreFrom%time.Second == 0, "score from: %v is not a whole number of seconds", s.ScoreFrom)
	c.require(s.Duration() <= 0 || s.ScoreFrom < s.Duration(), "score from: %v is not before the load ends, at %v", s.ScoreFrom, s.Duration())
	c.clients(&s.Clients, "clients")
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
	if s.Model != nil {
		c.model(s)
		return
	}
	c.require(s.Workers != 0 || s.Cores != 0, "service: give workers, cores or both")
	c.require(len(s.Work) > 0, "service work: give at least one service time")
	c.work(s.Work, "service work")
	c.span(s.PauseEvery, "service time between pauses")
	c.require(s.Pause == 0 || s.Pause > 0 && s.PauseEvery >= max(2*s.Pause, time.Millisecond),
		"service pause: the time between pauses must be at least twice their length, and 1ms")
	c.dependency(&s.Dependency, "dependency")
	if q := s.RunQueue; q != nil {
		c.require(s.Workers == 0 && s.Collapse == 0, "service run queue: it takes cores alone, with no workers and no collapse")
		c.require(s.Cores == math.Trunc(s.Cores), "service cores: a run queue needs a whole number, not %v", s.Cores)
		c.span(q.Read, "service run queue read")
		c.span(q.Refuse, "service run queue refuse")
		c.require(q.Slice == 0 || q.Slice >= minSlice, "service run queue slice: %v is shorter than %v", q.Slice, minSlice)
	}
	c.optional(s.Backlog.Drain, 1e-3, maxRate, "backlog drain")
	c.span(s.Backlog.Deadline, "backlog deadline")
}

func (c *checker) model(s *Service) {
	m, rest := s.Model, *s
	rest.Model, rest.Instances, rest.Skew = nil, 0, nil
	c.require(reflect.ValueOf(rest).IsZero(), "service model: it goes with instances and skew, and no other field of the service")
	c.require(m.Step >= minSlice && m.Step <= time.Minute, "service model step: %v is not between %v and 1m", m.Step, minSlice)
	c.within(m.Prefill, 1, 1e12, "service model prefill")
	c.optional(m.Read, 1, 1e15, "service model read")
	c.within(float64(m.Cache), 1, maxTokens, "service model cache")
	c.within(float64(m.Batch), 1, maxHeld, "service model batch")
	c.optional(float64(m.Chunk), 1, maxTokens, "service model chunk")
	c.within(m.Prompt.Mean, 1, float64(m.Cache), "service model prompt mean")
	c.within(m.Prompt.Spread, 0, 10, "service model prompt spread")
	c.within(m.Output.Mean, 1, float64(m.Cache), "service model output mean")
	c.within(m.Output.Spread, 0, 10, "service model output spread")
}

func (c *checker) load(load []Phase, field string) {
	total := 0.0
	for i, p := range load {
		c.require(p.For > 0, "%s[%d]: its length must be positive", field, i)
		c.within(p.Rate, 0, maxRate, fmt.Sprintf("%s[%d] rate", field, i))
		total += float64(p.For)
	}
	c.require(total <= float64(maxDuration), "%s: longer than ten years", field)
}

func (c *checker) dependency(d *Dependency, field string) {
	c.span(d.Latency, field+" latency")
	c.within(d.Spread, 0, 10, field+" spread")
	c.within(float64(d.Slots), 0, 1e6, field+" slots")
}

func (c *checker) clients(clients *Clients, field string) {
	c.span(clients.Timeout, field+" timeout")
	c.span(clients.Backoff, field+" backoff")
	c.within(float64(clients.Retries), 0, maxRetries, field+" retries")
	slow := &clients.Slow
	c.within(slow.Share, 0, 1, field+" slow share")
	c.span(slow.Upload, field+" slow upload")
	c.span(slow.Download, field+" slow download")
	c.require(slow.Share == 0 || slow.Upload != 0 || slow.Download != 0, "%s slow: give an upload time, a download time or both", field)
}

func (c *checker) endpoints(s *Scenario) {
	c.require(len(s.Endpoints) <= maxEndpoints, "endpoints: there are %d, and the most is %d", len(s.Endpoints), maxEndpoints)
	names, policies := map[string]bool{MainEndpoint: true}, map[string]bool{s.Policy.Name: true}
	for i := range s.Endpoints {
		e, field := &s.Endpoints[i], fmt.Sprintf("endpoints[%d]", i)
		c.require(e.Name != "" && !names[e.Name], "%s name: %q is empty or taken (the first endpoint is %q)", field, e.Name, MainEndpoint)
		names[e.Name] = true
		if e.Policy != nil {
			c.require(!policies[e.Policy.Name], "%s policy: the name %q is taken; to share the main policy, leave this one out", field, e.Policy.Name)
			policies[e.Policy.Name] = true
		}
		c.require(len(e.Load) > 0, "%s load: give at least one phase", field)
		c.load(e.Load, field+" load")
		c.work(e.Work, field+" work")
		c.optional(float64(e.Workers), 1, 1e6, field+" workers")
		c.optional(e.Cores, 0.01, 1e6, field+" cores")
		c.dependency(&e.Dependency, field+" dependency")
		c.clients(&e.Clients, field+" clients")
		c.span(e.Deadline, field+" deadline")
	}
}

func (c *checker) work(work []Work, field string) {
	for i, w := range work {
		c.require(w.Mean > 0 && w.Mean <= maxWork, "%s[%d] mean: %v is not between 1ns and %v", field, i, w.Mean, maxWork)
		c.within(w.Share, 0, 1e9, fmt.Sprintf("%s[%d] share", field, i))
		c.within(w.Spread, 0, 10, fmt.Sprintf("%s[%d] spread", field, i))
	}
}

func (c *checker) change(change *Change, s *Scenario, field string) {
	c.require(change.At >= 0, "%s: its time is negative", field)
	c.optional(float64(change.Workers), 1, 1e6, field+" workers")
	c.optional(change.Cores, 0.01, 1e6, field+" cores")
	c.optional(change.Speed, 1e-3, 1e3, field+" speed")
	c.work(change.Work, field+" work")
	c.optional(float64(change.Cache), 1, maxTokens, field+" cache")
	c.optional(float64(change.Batch), 1, maxHeld, field+" batch")
	if s.Service.Model == nil {
		c.require(change.Cache == 0 && change.Batch == 0, "%s: only a model has a cache and a batch", field)
	} else {
		rest := *change
		rest.At, rest.Endpoint, rest.Mode, rest.Speed, rest.Cache, rest.Batch = 0, "", "", 0, 0, 0
		c.require(reflect.ValueOf(rest).IsZero(), "%s: a model can change only its speed, cache and batch", field)
	}
	c.span(change.DependencyLatency, field+" dependency latency")
	c.within(float64(change.DependencySlots), 0, 1e6, field+" dependency slots")
	c.optional(change.Drain, 1e-3, maxRate, field+" drain")
	c.require(change.Mode == "" || change.Mode == policy.Enforce || change.Mode == policy.Shadow,
		"%s mode: %q is neither %s nor %s", field, change.Mode, policy.Enforce, policy.Shadow)
	if change.Endpoint == "" || change.Endpoint == MainEndpoint {
		c.require(change.Drain == 0 || s.Service.Backlog.Drain > 0, "%s drain: the service has no backlog", field)
		c.require(s.Service.RunQueue == nil || change.Workers == 0 && change.Cores == math.Trunc(change.Cores),
			"%s: a run queue has whole cores, and no workers", field)
		return
	}
	i := slices.IndexFunc(s.Endpoints, func(e Endpoint) bool { return e.Name == change.Endpoint })
	c.require(i >= 0, "%s endpoint: none is called %q", field, change.Endpoint)
	if i < 0 {
		return
	}
	e := &s.Endpoints[i]
	c.require(change.Drain == 0, "%s drain: only the main endpoint has a backlog", field)
	c.require(change.Mode == "" || e.Policy != nil, "%s mode: %q has no policy of its own", field, e.Name)
	c.require(!e.SharesServers() || change.Workers == 0 && change.Cores == 0 && change.Speed == 0,
		"%s: %q shares the service's workers, cores and speed, so change them with no endpoint named", field, e.Name)
}

func (c *checker) metrics(m *Metrics) {
	c.require(m.ScrapeInterval == 0 || m.ScrapeInterval >= 100*time.Millisecond && m.ScrapeInterval <= time.Hour,
		"scrape interval: %v is not between 100ms and 1h", m.ScrapeInterval)
	for i, o := range m.Outages {
		c.require(o.At >= 0 && o.For > 0, "outages[%d]: it needs a time and a positive length", i)
	}
	var known []string
	for _, b := range builtin.All() {
		known = append(known, b.Name)
	}
	known = append(known, signalBacklog)
	for name, measure := range m.Signals {
		c.require(slices.Contains(known, measure), "signal %q: %q is not one of %q", name, measure, known)
	}
}
