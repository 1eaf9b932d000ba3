package deploy

import (
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promapi "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// operatorScrape is how often Prometheus Operator scrapes by default.
const operatorScrape = 30 * time.Second

// writtenQueries are all those in the docs, the examples, the alerts and the dashboard.
func writtenQueries(t *testing.T) (all []string) {
	// This is the shortest that Grafana makes the range, with a data source left at its defaults.
	all = dashboardQueries(t, "1m")
	for _, a := range alerts(t) {
		all = append(all, a.Expr)
	}
	field := regexp.MustCompile(`(?m)^[ -]*query: (.+)|query='(.+?)'`)
	block, comment := regexp.MustCompile("(?s)```promql\n(.*?)```"), regexp.MustCompile(`(?m)^#.*`)
	for _, pattern := range []string{"../README.md", "../docs/*.md", "../examples/*/*.yaml", "*/*.yaml"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			text := read(t, file)
			for _, match := range field.FindAllStringSubmatch(text, -1) {
				all = append(all, match[1]+match[2])
			}
			for _, match := range block.FindAllStringSubmatch(text, -1) {
				all = append(all, strings.Split(comment.ReplaceAllString(match[1], ""), "\n\n\n")...)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// ingredients are a query's selectors, each with any function that takes its range. They must have data
// even if the whole, being an alert, has none.
func ingredients(t *testing.T, query string) (parts []string) {
	tree, err := parser.NewParser(parser.Options{}).ParseExpr(query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	parser.Inspect(tree, func(node parser.Node, ancestors []parser.Node) error {
		if _, ok := node.(*parser.VectorSelector); ok {
			if n := len(ancestors); n >= 2 && ancestors[n-1].(parser.Expr).Type() == parser.ValueTypeMatrix {
				node = ancestors[n-2]
			}
			parts = append(parts, node.String())
		}
		return nil
	})
	return parts
}

// replay turns one moment of real metrics into an hour of steady ones. It adds the metrics of others that the queries name.
func replay(moment model.Vector, now time.Time) (all []testserver.Series) {
	values := map[string]float64{
		`jobs_waiting{queue="orders"}`: 5, `http_requests_total`: 5, `redis_memory_used_bytes`: 5, `redis_memory_max_bytes`: 9,
		`redis_cpu_user_seconds_total`: 5, `redis_cpu_sys_seconds_total`: 5,
		`http_request_duration_seconds_bucket{job="site",le="1"}`: 5, `http_request_duration_seconds_bucket{job="site",le="+Inf"}`: 5,
	}
	for _, s := range moment {
		values[strings.ReplaceAll(s.Metric.String(), `", `, `",`)] = float64(s.Value)
	}
	counter := regexp.MustCompile(`^\w+_(total|bucket|count|sum)\b`)
	for name, value := range values {
		s := testserver.Series{Name: name, First: now.Add(-15 * time.Minute), Last: now.Add(time.Minute), Every: operatorScrape}
		s.Value = func(time.Time) float64 { return value }
		if counter.MatchString(name) {
			s.Value = func(at time.Time) float64 { return value * at.Sub(s.First).Seconds() }
		}
		all = append(all, s)
	}
	return all
}

// checkEveryServer runs each query on, just after and just before a scrape. The servers must agree.
func checkEveryServer(t *testing.T, moment model.Vector) {
	queries, now := writtenQueries(t), time.Now().Truncate(time.Second).Add(-2*time.Minute)
	t.Logf("%d queries on %d series", len(queries), len(moment))
	first := map[string]float64{}
	for _, kind := range testserver.MetricsServers() {
		t.Run(kind, func(t *testing.T) {
			server := connect(t, testserver.StartWithSamples(t, kind, replay(moment, now)))
			for _, at := range []time.Time{now, now.Add(time.Second), now.Add(operatorScrape - time.Second)} {
				for _, query := range queries {
					for _, part := range ingredients(t, query) {
						if len(ask(t, server, part, at)) == 0 {
							t.Errorf("no data for %s", part)
						}
					}
					got := total(ask(t, server, query, at))
					if want, known := first[query]; !known {
						first[query] = got
					} else if math.Abs(got-want) > 1e-6*math.Abs(want) {
						t.Errorf("%s comes to %v, but first came to %v", query, got, want)
					}
				}
			}
		})
	}
}

// total leaves out NaN, as VictoriaMetrics does.
func total(result model.Vector) (sum float64) {
	for _, s := range result {
		if !math.IsNaN(float64(s.Value)) {
			sum += 1 + float64(s.Value) // so that a series of zero counts
		}
	}
	return sum
}

func connect(t *testing.T, url string) promapi.API {
	client, err := api.NewClient(api.Config{Address: url})
	testkit.Must(t, err)
	return promapi.NewAPI(client)
}

func ask(t *testing.T, server promapi.API, query string, at time.Time) model.Vector {
	t.Helper()
	value, _, _, err := server.Query(t.Context(), query, at)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value.(model.Vector)
}
