package signals

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
)

// operatorScrape is how often Prometheus Operator scrapes by default.
const operatorScrape = 30 * time.Second

// scrapedAgent is an agent under a steady load, which was last scraped some time before the test began.
type scrapedAgent struct {
	policy, instance, cluster string // an agent of the first release names no cluster
	ago                       time.Duration
	gone                      bool
	cpu, queue, requests      float64
	slow                      bool
}

func (a scrapedAgent) series(now time.Time) (all []testserver.Series) {
	add := func(metric, labels string, start, perSecond float64) {
		s := testserver.Series{
			Name:  fmt.Sprintf(`%s{job="shop",instance="%s-%s",%s}`, metric, a.policy, a.instance, labels),
			First: now.Add(-a.ago - 20*time.Minute), Last: now.Add(20 * time.Minute), Every: operatorScrape,
			Value: func(at time.Time) float64 { return start + perSecond*at.Sub(now.Add(-time.Hour)).Seconds() },
		}
		if a.gone {
			s.Last = now.Add(-a.ago)
		}
		all = append(all, s)
	}
	if a.cluster != "" {
		add(builtin.InfoMetric, fmt.Sprintf("%s=%q", builtin.ClusterLabel, a.cluster), 1, 0)
	}
	name := fmt.Sprintf("policy=%q", a.policy)
	add("flyball_cpu_busy_seconds_total", name, 0, a.cpu)
	add("flyball_queue_length", name, a.queue, 0)
	add("flyball_requests_admitted_total", name, 0, a.requests)
	add("flyball_requests_refused_total", name+`,reason="rate"`, 0, a.requests)
	add("flyball_requests_shadowed_total", name+`,reason="rate"`, 0, a.requests)
	shares := map[string]float64{"0.128": 0.98, "0.16": 1, "1": 1, "+Inf": 1}
	if a.slow {
		shares["0.128"], shares["0.16"] = 0, 0
	}
	for _, histogram := range []string{"flyball_request_duration_seconds", "flyball_first_token_seconds"} {
		add(histogram+"_count", name, 0, a.requests)
		for le, share := range shares {
			add(histogram+"_bucket", fmt.Sprintf("%s,le=%q", name, le), 0, a.requests*share)
		}
	}
	return all
}

// twoClusters runs each policy in both, with the scrapes of each at another point of the interval.
func twoClusters(now time.Time) (all []testserver.Series, names []string) {
	agents := []scrapedAgent{
		{policy: "idle", instance: "a", cluster: "ours"},
		{policy: "theirs", instance: "a", cluster: "theirs", requests: 10},
	}
	for ago := time.Duration(0); ago < operatorScrape; ago += 5 * time.Second {
		name := fmt.Sprint("shop-", ago)
		names, agents = append(names, name), append(agents,
			scrapedAgent{policy: name, instance: "a", cluster: "ours", ago: ago, cpu: 0.2, queue: 2, requests: 10},
			scrapedAgent{policy: name, instance: "released", ago: ago + 11*time.Second, cpu: 0.6, queue: 6, requests: 10},
			scrapedAgent{policy: name, instance: "gone", cluster: "ours", ago: 200 * time.Second, gone: true, cpu: 1, queue: 900},
			scrapedAgent{policy: name, instance: "b", cluster: "theirs", ago: ago, cpu: 1, queue: 100, requests: 50, slow: true},
			scrapedAgent{policy: name, instance: "alone", cluster: "none", ago: ago, cpu: 1, queue: 100, requests: 50, slow: true})
	}
	for _, a := range agents {
		all = append(all, a.series(now)...)
	}
	return append(all, testserver.Series{
		Name: "clock", First: now.Add(-time.Hour), Last: now.Add(time.Hour), Every: operatorScrape,
		Value: func(at time.Time) float64 { return at.Sub(now).Seconds() },
	}), names
}

func TestEachServerAtThirtySecondsWithTwoClusters(t *testing.T) {
	for _, kind := range testserver.MetricsServers() {
		t.Run(kind, func(t *testing.T) {
			now := time.Now().Truncate(time.Second)
			series, names := twoClusters(now)
			p := connect(t, PrometheusConfig{URL: testserver.StartWithSamples(t, kind, series), Timeout: time.Minute})
			p.SetCluster("ours")
			checkBuiltins(t, p, names)
			checkMissing(t, p)
			// VictoriaMetrics would answer as of 30s ago, if it were not asked for the present.
			if r := p.Check(t.Context(), custom("max(clock)"))[0]; r.Outcome != outcomeOK || r.Reading.Value < 0 || r.Reading.Interval != operatorScrape {
				t.Errorf("a query gave %+v", r)
			}
			var offered []float64
			err := p.Offered(t.Context(), now.Add(-10*time.Minute), now, func(name string, _ time.Time, rate float64) {
				if name == names[0] {
					offered = append(offered, math.Round(rate))
				}
			})
			if fmt.Sprint(offered) != "[60 60]" {
				t.Errorf("offered %v, %v", offered, err)
			}
		})
	}
}

func checkBuiltins(t *testing.T, p *Prometheus, names []string) {
	policies := builtins(names...)
	for i := range policies {
		policies[i].Adapt.FirstToken = policy.Duration(time.Second)
	}
	want := map[string]float64{builtin.P99: 0.144, builtin.FirstToken: 0.144, builtin.CPU: 0.4, builtin.Queue: 4}
	results := p.Check(t.Context(), policies)
	if len(results) != len(names)*len(builtin.All()) {
		t.Errorf("%d readings", len(results))
	}
	for _, r := range results {
		if r.Outcome != outcomeOK || !near(r.Reading, want[r.Signal]) || r.Reading.Interval != operatorScrape {
			t.Errorf("got %+v", r)
		}
	}
}

func checkMissing(t *testing.T, p *Prometheus) {
	for _, r := range p.Check(t.Context(), builtins("idle", "theirs")) {
		want := "no agent reports"
		if r.Policy == "idle" {
			want = map[string]string{builtin.P99: "no request finished"}[r.Signal]
		}
		if got := r.Reading.Missing; !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("got %+v", r)
		}
	}
}
