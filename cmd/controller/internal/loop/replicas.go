package loop

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/planning"
)

// planner looks ahead: it forecasts load and recommends replica counts. It runs in standbys too, so
// that neither a change of leader nor an outage of etcd leaves an autoscaler with an empty answer.
type planner struct {
	controller *Controller
	forecasts  forecasts
	plans      map[string]*plan
	replicas   atomic.Pointer[map[string]int]

	forecastDesc, replicasDesc *prometheus.Desc
}

// plan is the planner's memory of one policy.
type plan struct {
	recommender planning.Recommender
	cost        requestCost
}

func newPlanner(c *Controller) *planner {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, []string{"policy"}, nil)
	}
	p := &planner{
		controller:   c,
		forecastDesc: desc("flyball_forecast_offered_rate", "Requests a second expected in 30 minutes."),
		replicasDesc: desc("flyball_recommended_replicas", "Replicas needed for the load offered now or forecast."),
	}
	p.forecasts.history, _ = c.config.Signals.(History)
	p.forecasts.file, p.forecasts.log = c.file, c.log
	p.replicas.Store(new(map[string]int))
	return p
}

func (p *planner) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	if p.forecasts.history != nil {
		running.Go(func() { p.forecasts.run(ctx) })
	}
	origin := time.Now()
	for ticks := time.Tick(planning.RecommendEvery); await(ctx, ticks); {
		now := time.Now()
		p.recommend(now, now.Sub(origin))
	}
}

// recommend steps each policy's Recommender. elapsed is the time since the planner started.
func (p *planner) recommend(now time.Time, elapsed time.Duration) {
	c := p.controller
	status, starts, sample, forecasts := c.Status(), c.file.starts(), c.sampler.latest(), p.forecasts.all()
	_, current := c.fleet.Agents()
	plans, replicas := make(map[string]*plan, len(starts)), make(map[string]int, len(starts))
	demands := make(map[string]planning.Demand, len(starts))
	if current && !status.Stale {
		for _, s := range status.Policies {
			demands[s.Name] = planning.Demand{Agents: s.Agents, Load: s.demand, Reason: s.Decision.Reason, Signal: s.Decision.Signal}
		}
	}
	for name, start := range starts {
		plans[name] = cmp.Or(p.plans[name], new(plan))
		d := demands[name]
		d.Policy, d.Readings = &start.Policy, adaptive.Values(sample.readings(&start.Policy, now))
		if d.Agents > 0 {
			d.Forecast = plans[name].cost.convert(forecasts[name], d.Load.Offered)
		}
		replicas[name] = plans[name].recommender.Step(d, elapsed)
	}
	p.plans = plans
	p.replicas.Store(&replicas)
}

// requestCost learns what a request costs on average, as Prometheus counts requests and agents report cost.
type requestCost struct {
	began          time.Time // of the forecast's last step
	sum, samples   float64   // of the cost offered since that arrived
	cost, requests float64   // fading sums over steps
}

// convert gives a forecast in units of cost. Until a whole step has shown otherwise, a request costs 1.
func (c *requestCost) convert(f forecast, offered float64) float64 {
	if !f.began.Equal(c.began) {
		const keep, wholeStep = 0.9, 0.8 * float64(planning.ForecastStep/planning.RecommendEvery)
		if c.samples >= wholeStep && f.began.Sub(c.began) == planning.ForecastStep && f.offered > 0 {
			c.cost, c.requests = keep*c.cost+c.sum/c.samples, keep*c.requests+f.offered
		}
		c.began, c.sum, c.samples = f.began, 0, 0
	}
	c.sum, c.samples = c.sum+offered, c.samples+1
	if c.cost == 0 {
		return f.ahead
	}
	return f.ahead * c.cost / c.requests
}

// annotate adds what is known to each policy's status.
func (p *planner) annotate(policies []PolicyStatus) {
	forecasts, replicas := p.forecasts.all(), *p.replicas.Load()
	for i := range policies {
		s := &policies[i]
		if f, ok := forecasts[s.Name]; ok {
			s.Forecast = &f.ahead
		}
		s.RecommendedReplicas = replicas[s.Name]
	}
}

func (p *planner) Describe(out chan<- *prometheus.Desc) {
	out <- p.forecastDesc
	out <- p.replicasDesc
}

// Collect cannot panic, as a valid policy name is a valid label.
func (p *planner) Collect(out chan<- prometheus.Metric) {
	for name, f := range p.forecasts.all() {
		out <- prometheus.MustNewConstMetric(p.forecastDesc, prometheus.GaugeValue, f.ahead, name)
	}
	for name, n := range *p.replicas.Load() {
		if n > 0 {
			out <- prometheus.MustNewConstMetric(p.replicasDesc, prometheus.GaugeValue, float64(n), name)
		}
	}
}
