package deploy

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

type alert struct {
	Alert, Expr string
	Annotations struct{ Runbook string }
}

func alerts(t *testing.T) []alert {
	var file struct{ Groups []struct{ Rules []alert } }
	testkit.Must(t, yaml.Unmarshal([]byte(read(t, "prometheus/alerts.yaml")), &file))
	return file.Groups[0].Rules
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command(testserver.Find(t, "promtool"), args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %v: %v\n%s", args, err, out)
	}
}

func TestAlerts(t *testing.T) {
	promtool(t, "test", "rules", "prometheus/alerts_test.yaml")
	promtool(t, "check", "config", "--syntax-only", "compose/prometheus.yaml")
	tests := read(t, "prometheus/alerts_test.yaml")
	for _, a := range alerts(t) {
		if !strings.Contains(tests, "alertname: "+a.Alert+"\n") {
			t.Errorf("%s has no test", a.Alert)
		}
		if a.Annotations.Runbook == "" {
			t.Errorf("%s needs a runbook line", a.Alert)
		}
	}
}

func dashboardQueries(t *testing.T, rateInterval string) (all []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	testkit.Must(t, json.Unmarshal([]byte(read(t, "grafana/dashboard.json")), &dashboard))
	variables := strings.NewReplacer("$policy", ".+", "$__rate_interval", rateInterval)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, variables.Replace(target.Expr))
		}
	}
	if len(all) == 0 {
		t.Fatal("found no query in the dashboard")
	}
	return all
}

// queries are the dashboard's on flyball's metrics, and one for each metric that an alert names.
func queries(t *testing.T) map[string]bool {
	all := map[string]bool{}
	for _, query := range dashboardQueries(t, "15s") {
		if strings.Contains(query, "flyball_") {
			all[query] = true
		}
	}
	for _, a := range alerts(t) {
		for _, metric := range regexp.MustCompile(`flyball_\w+`).FindAllString(a.Expr, -1) {
			all[metric] = true
		}
	}
	return all
}

func TestEveryQueryReturnsData(t *testing.T) {
	file, etcd, web := filepath.Join(t.TempDir(), "flyball.yaml"), testserver.StartEtcd(t), testserver.FreeAddr(t)
	testkit.Must(t, os.WriteFile(file, []byte(`policies:
  - {name: checkout, rate: 500/s, concurrency: 50, adapt: {p99: 200ms}}
  - {name: per-user, rate: 1/s, key: "header:X-Api-Key", scope: redis}
  - {name: trial, rate: 1/s, mode: shadow}
  - {name: model, adapt: {first_token: 1s}}
`), 0o600))
	redis := testserver.StartRedis(t)
	server := startPrometheusWithHistory(t, web, startService(t, etcd.Addr, redis.URL), startService(t, etcd.Addr, redis.URL))
	controller := testserver.Program(t, "controller")
	testserver.Start(t, testserver.Listens(web), controller,
		"run", "--config.file", file, "--prometheus.url", server, "--web.listen-address", web, "--etcd.endpoints", etcd.Addr)
	testserver.Eventually(t, "the policies", func() bool { return strings.Contains(etcd.Ctl("get", "/flyball/control/published"), "published") })
	if out, err := exec.Command(controller, "pin", "per-user", "2/s", "--for=1h", "--timeout=30s", "--etcd.endpoints", etcd.Addr).CombinedOutput(); err != nil {
		t.Fatalf("controller pin: %v\n%s", err, out)
	}

	live, empty := connect(t, server), queries(t)
	t.Logf("%d queries", len(empty))
	t.Cleanup(func() {
		for query := range empty {
			t.Errorf("no data for %s", query)
		}
	})
	testserver.Eventually(t, "data", func() bool {
		maps.DeleteFunc(empty, func(query string, _ bool) bool {
			return slices.ContainsFunc(ask(t, live, query, time.Now()), func(s *model.Sample) bool { return s.Value >= 0 }) // not NaN
		})
		time.Sleep(200 * time.Millisecond)
		return len(empty) == 0
	})
	moment := ask(t, live, `{__name__=~"flyball_.+",job="flyball"}`, time.Now())
	checkCluster(t, moment, etcd)
	checkEveryServer(t, moment)
}

// checkCluster sees that both agents export the cluster that the controller published.
func checkCluster(t *testing.T, moment model.Vector, etcd *testserver.Etcd) {
	published, agents := etcd.Ctl("get", "/flyball/control/file"), 0
	for _, s := range moment {
		if s.Metric[model.MetricNameLabel] == "flyball_agent_info" && strings.Contains(published, fmt.Sprintf(`"cluster":%q`, s.Metric["flyball_cluster"])) {
			agents++
		}
	}
	if agents != 2 {
		t.Errorf("%d agents name the cluster in %s", agents, published)
	}
}

// startService keeps an agent busy on every policy, and returns the address of its metrics.
func startService(t *testing.T, etcd, redisURL string) string {
	registry, log := prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
	redis, err := redislimit.New(t.Context(), redislimit.Config{URL: redisURL, Timeout: 5 * time.Second})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = redis.Close() })
	a, err := agent.New(t.Context(), agent.Config{Etcd: []string{etcd}, Redis: redis, Registerer: registry, Logger: log})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			for _, name := range []string{"checkout", "per-user", "trial", "model"} {
				if permit, err := a.Limiter(name).Acquire(t.Context(), agent.Request{Key: "ann"}); err == nil {
					permit.FirstToken()
					permit.Done()
				}
			}
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// startPrometheusWithHistory begins with an hour of load, which a forecast needs, and returns its URL.
func startPrometheusWithHistory(t *testing.T, targets ...string) string {
	var samples []byte
	for minute, began := 0, time.Now().Add(-time.Hour); minute < 60; minute++ {
		samples = fmt.Appendf(samples, "flyball_requests_admitted_total{policy=\"checkout\"} %d %d\n", minute*6000, began.Unix()+int64(minute)*60)
	}
	dir, addr := t.TempDir(), testserver.FreeAddr(t)
	history, config, data := filepath.Join(dir, "history"), filepath.Join(dir, "prometheus.yml"), filepath.Join(dir, "data")
	testkit.Must(t, os.WriteFile(history, append(samples, "# EOF\n"...), 0o600))
	testkit.Must(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: flyball, scrape_interval: 1s, static_configs: [{targets: ['%s']}]}]", strings.Join(targets, "', '")), 0o600))
	promtool(t, "tsdb", "create-blocks-from", "openmetrics", history, data)
	testserver.Start(t, testserver.Answers("http://"+addr+"/-/ready"), "prometheus",
		"--config.file", config, "--storage.tsdb.path", data, "--web.listen-address", addr)
	return "http://" + addr
}
