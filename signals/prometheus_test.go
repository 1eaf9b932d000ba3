package signals

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

func connect(t *testing.T, cfg PrometheusConfig) *Prometheus {
	t.Helper()
	p, err := NewPrometheus(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// history is ten minutes of samples, in OpenMetrics text, for a Prometheus that is queried as of end.
func history(end time.Time) string {
	var text strings.Builder
	series := func(name string, every, age, start, perSecond float64) {
		for at := -600 - age; at <= -age; at += every {
			fmt.Fprintf(&text, "%s %g %.0f\n", name, start+perSecond*(at+1000), float64(end.Unix())+at)
		}
	}
	agent := func(labels string, every, age, cpu, queue, requests float64) {
		series("flyball_cpu_busy_seconds_total{"+labels+"}", every, age, 0, cpu)
		series("flyball_queue_length{"+labels+"}", every, age, queue, 0)
		series("flyball_request_duration_seconds_count{"+labels+"}", every, age, 0, requests)
		for le, share := range map[string]float64{"0.128": 0.98, "0.16": 1, "+Inf": 1} {
			series(fmt.Sprintf("flyball_request_duration_seconds_bucket{%s,le=%q}", labels, le), every, age, 0, requests*share)
		}
	}
	agent(`policy="slow",instance="a"`, 60, 20, 0.5, 7, 10)
	agent(`policy="shop",cluster="eu",instance="a"`, 15, 4, 0.2, 2, 10)
	agent(`policy="shop",cluster="eu",instance="b"`, 15, 11, 0.6, 6, 10)
	agent(`policy="shop",cluster="eu",instance="gone"`, 15, 200, 1, 900, 10)
	agent(`policy="shop",cluster="us",instance="a"`, 15, 4, 1, 100, 10)
	agent(`policy="mixed",instance="a"`, 5, 1, 0.2, 0, 10)
	agent(`policy="mixed",instance="b"`, 60, 50, 0.6, 0, 10)
	agent(`policy="idle",instance="a"`, 15, 4, 0, 0, 0)
	agent(`policy="stalled",instance="a"`, 15, 210, 0.9, 5, 10)
	series(`jobs{queue="a"}`, 30, 12, 100, 0)
	series(`jobs{queue="b"}`, 30, 12, 50, 0)
	series(`tasks{queue="a"}`, 30, 12, 1, 0)
	series(`done_total`, 10, 2, 0, 3)
	series(`stalled`, 15, 210, 5, 0)
	series(`ended`, 15, 400, 5, 0)
	return text.String() + "# EOF\n"
}

// gateway fronts a real Prometheus that has TLS, a password and a path prefix. As Mimir would, it
// wants a tenant. It pins "now" to the end of the history, so that ages are exact.
type gateway struct {
	cfg     PrometheusConfig
	queries atomic.Int64
	// direct reaches Prometheus itself.
	direct string
}

func startGateway(t *testing.T) *gateway {
	end, data, addr, certs := time.Now().Add(-time.Hour), t.TempDir(), testserver.FreeAddr(t), testserver.NewCerts(t)
	backfill := exec.Command(testserver.Find(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", testkit.File(t, history(end)), data)
	if out, err := backfill.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	web := fmt.Sprintf("tls_server_config: {cert_file: %q, key_file: %q}\nbasic_auth_users: {ops: %q}",
		certs.CertFile, certs.KeyFile, "$2a$04$FjCr5Tgh3H0stDpWCNJyM.SDdfZdrEk0Ml851p7bRFlg/f6NcNcre") // sesame
	testserver.Start(t, testserver.Listens(addr), "prometheus", "--config.file", testkit.File(t, "{}"), "--storage.tsdb.path", data,
		"--web.listen-address", addr, "--web.route-prefix", "/prom", "--web.config.file", testkit.File(t, web))

	g := &gateway{direct: "https://" + addr + "/prom"}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: addr})
	proxy.Transport = &http.Transport{TLSClientConfig: certs.TLS()}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.queries.Add(1)
		if r.Header.Get("X-Scope-OrgID") != "shop" || r.URL.Query().Get("partial_response") != "false" {
			http.Error(w, "no tenant, or partial answers allowed", http.StatusForbidden)
			return
		}
		r.URL.RawQuery += fmt.Sprintf("&time=%d", end.Unix()) // a time in the body comes first
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	g.cfg = PrometheusConfig{URL: front.URL + "/prom/", Timeout: time.Minute, HTTPConfigFile: testkit.File(t, fmt.Sprintf(`
tls_config: {ca_file: %q}
basic_auth: {username: ops, password: sesame}
http_headers: {X-Scope-OrgID: {values: [shop]}}`, certs.CAFile))}
	p := connect(t, g.cfg)
	testserver.Eventually(t, "Prometheus answers", func() bool { return p.Check(t.Context(), custom("1"))[0].Outcome == outcomeOK })
	return g
}

func (g *gateway) connect(t *testing.T, matcher string) (*Prometheus, *clock) {
	cfg := g.cfg
	cfg.Matcher = matcher
	p, c := connect(t, cfg), &clock{}
	p.now = c.now
	return p, c
}

func TestRecordedHistory(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	t.Run("built-in signals at any interval", g.testBuiltins)
	t.Run("missing built-in signals", g.testMissingBuiltins)
	t.Run("PromQL timing", g.testPromQLTiming)
	t.Run("PromQL outcomes", g.testPromQLOutcomes)
	t.Run("queries do not grow with policies", g.testQueryCount)
	t.Run("no queries between scrapes", g.testCaching)
	t.Run("TLS and password", g.testSecurity)
}

func (g *gateway) testBuiltins(t *testing.T) {
	for _, c := range []struct {
		policy, matcher string
		interval, age   time.Duration
		cpu, queue      float64
	}{
		{"slow", "", time.Minute, 20 * time.Second, 0.5, 7},
		{"shop", `{cluster="eu"}`, 15 * time.Second, 4 * time.Second, 0.4, 4},
		{"shop", `cluster=~"u.", instance!="b"`, 15 * time.Second, 4 * time.Second, 1, 100},
		{"mixed", "", time.Minute, time.Second, 0.4, 0},
		{"stalled", "", 15 * time.Second, 210 * time.Second, 0.9, 5},
	} {
		p, _ := g.connect(t, c.matcher)
		readings := p.settled(t, builtins(c.policy))[c.policy]
		for signal, value := range map[string]float64{"p99": 0.144, "cpu": c.cpu, "queue": c.queue} {
			window := c.interval * 5 / 2
			if signal == "queue" {
				window = 0
			}
			if r := readings[signal]; !near(r, value) || r.Age != c.age || r.Interval != c.interval || r.Window != window {
				t.Errorf("%+v: %s is %+v", c, signal, r)
			}
		}
	}
}

func (g *gateway) testMissingBuiltins(t *testing.T) {
	p, _ := g.connect(t, "")
	var got []string
	for _, r := range p.Check(t.Context(), builtins("idle", "stalled", "sho.")) {
		got = append(got, fmt.Sprintf("%s %s: %s: %.16s", r.Policy, r.Signal, r.Outcome, r.Reading.Missing))
	}
	want := `idle p99: NaN: no request finis|idle cpu: ok: |idle queue: ok: |` +
		`stalled p99: empty: stale: 3m30s old|stalled cpu: empty: stale: 3m30s old|stalled queue: empty: stale: 3m30s old|` +
		`sho. p99: empty: no agent reports|sho. cpu: empty: no agent reports|sho. queue: empty: no agent reports`
	if strings.Join(got, "|") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func (g *gateway) testPromQLTiming(t *testing.T) {
	p, _ := g.connect(t, "")
	for query, want := range map[string]string{
		`sum(jobs)`:                                   "150, 12s old, every 30s, over 0s",
		`scalar(jobs{queue="b"})`:                     "50, 12s old, every 30s, over 0s",
		`rate(done_total[1m])`:                        "3, 2s old, every 10s, over 1m0s",
		`sum(jobs) / sum(rate(done_total[1m]))`:       "50, 12s old, every 30s, over 1m0s",
		`sum(stalled)`:                                "5, 3m30s old, every 15s, over 0s",
		`sum(jobs offset 1m)`:                         "150, 1m12s old, every 30s, over 0s",
		`sum(jobs) / sum(jobs offset 5m)`:             "1, 12s old, every 30s, over 0s",
		`sum(rate(errors_total[1m])) or vector(0)`:    "0, 0s old, every 0s, over 1m0s",
		`sum({__name__=~"jobs|tasks", queue=~"a|b"})`: "151, 0s old, every 0s, over 0s",
	} {
		r := p.settled(t, custom(query))["p"]["s"]
		if got := fmt.Sprintf("%s%.4g, %v old, every %v, over %v", r.Missing, r.Value, r.Age, r.Interval, r.Window); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func (g *gateway) testPromQLOutcomes(t *testing.T) {
	p, _ := g.connect(t, "")
	for query, want := range map[string]string{
		`sum(stalled)`:              "stale: stale: 3m30s old",
		`sum(absent_metric)`:        "empty: the query gives no series",
		`jobs`:                      "several series: the query gives 2 series",
		`0/0`:                       "NaN: the value is NaN",
		`sum(jobs)/0`:               "NaN: the value is +Inf",
		`jobs[1m]`:                  "error: Prometheus: the query gives a matrix",
		`"text"`:                    "error: Prometheus:",
		`sum(jobs`:                  "error: Prometheus: bad_data",
		`max_over_time(ended[20m])`: "error: Prometheus: stale: ended{} has no current series",
	} {
		r := p.Check(t.Context(), custom(query))[0]
		if got := fmt.Sprintf("%s: %s", r.Outcome, r.Reading.Missing); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func (g *gateway) testQueryCount(t *testing.T) {
	count := func(names ...string) int64 {
		p, _ := g.connect(t, "")
		before := g.queries.Load()
		if r := p.settled(t, builtins(names...)); len(r) != len(names) || !near(r["slow"]["cpu"], 0.5) {
			t.Errorf("got %d policies, and %+v", len(r), r["slow"])
		}
		return g.queries.Load() - before
	}
	names := []string{"slow", "shop", "mixed"}
	for i := range 1000 {
		names = append(names, fmt.Sprint("policy-", i))
	}
	if one, many := count("slow"), count(names...); many != one {
		t.Errorf("%d queries for one policy, and %d for %d", one, many, len(names))
	}
}

func (g *gateway) testCaching(t *testing.T) {
	p, clock := g.connect(t, "")
	p.settled(t, builtins("slow"))
	before := g.queries.Load()
	for age := 21 * time.Second; age < time.Minute; age += time.Second {
		clock.advance(time.Second)
		if r := p.settled(t, builtins("slow"))["slow"]["p99"]; r.Age != age || g.queries.Load() != before {
			t.Fatalf("at %v: %+v, after %d more queries", age, r, g.queries.Load()-before)
		}
	}
	clock.advance(time.Second)
	if p.settled(t, builtins("slow")); g.queries.Load() != before+6 {
		t.Errorf("%d queries once a scrape was due, want 6", g.queries.Load()-before)
	}
}

func (g *gateway) testSecurity(t *testing.T) {
	good, err := os.ReadFile(g.cfg.HTTPConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	for want, file := range map[string]string{
		"ok: ":              g.cfg.HTTPConfigFile,
		"401":               testkit.File(t, strings.Replace(string(good), "sesame", "wrong", 1)),
		"unknown authority": "",
	} {
		r := connect(t, PrometheusConfig{URL: g.direct, HTTPConfigFile: file}).Check(t.Context(), custom("1"))[0]
		if got := fmt.Sprintf("%s: %s", r.Outcome, r.Reading.Missing); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLiveScrapesAndOutages(t *testing.T) {
	t.Parallel()
	a := startAgent(t)
	server := testserver.StartPrometheus(t, []string{a.addr()}, time.Second)
	p := connect(t, PrometheusConfig{URL: server.URL})
	healthy := func() bool {
		a.work("shop", 10, 0.15, 0, 3)
		r := p.Read(t.Context(), builtins("shop"))["shop"]
		return near(r["p99"], 0.16) && near(r["cpu"], 0) && near(r["queue"], 3) && r["p99"].Interval == time.Second
	}
	missing := func(why string) func() bool {
		return func() bool {
			return strings.Contains(p.Read(t.Context(), builtins("shop"))["shop"]["p99"].Missing, why)
		}
	}
	testserver.Eventually(t, "all three signals are read", healthy)
	testserver.Eventually(t, "an idle p99 is missing", missing("no request finished"))
	server.Stop()
	testserver.Eventually(t, "the outage shows", missing("connection refused"))
	server.Restart()
	testserver.Eventually(t, "readings resume", healthy)
	a.Close()
	testserver.Eventually(t, "the dead agent shows", missing("no agent reports"))
}

func TestAQueryInADialectIsSentAsWrittenAndHasAnAge(t *testing.T) {
	const query = `median(rate(jobs_total[1m])) default 0`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result := ""
		if asked := r.FormValue("query"); asked == query {
			result = `{"metric":{},"value":[1000,"7"]}`
		} else if strings.Contains(asked, "timestamp(jobs_total{})") {
			result = `{"metric":{},"value":[1000,"988"]}`
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[%s]}}`, result)
	}))
	defer server.Close()
	p := connect(t, PrometheusConfig{URL: server.URL})
	p.now = new(clock).now
	if r := p.settled(t, custom(query))["p"]["s"]; CheckSyntax(query) == nil || !near(r, 7) || r.Age != 12*time.Second || r.Window != time.Minute {
		t.Errorf("got %+v", r)
	}
}

// Prometheus on its own cannot be made to give these answers, which Thanos and proxies do.
func TestWarningsAndOddAnswers(t *testing.T) {
	const value = `"status":"success","data":{"resultType":"scalar","result":[1,"7"]}`
	for body, want := range map[string]string{
		`{` + value + `,"warnings":["store eu is down"]}`:           "Prometheus: the answer may be partial: store eu is down",
		`{` + value + `,"warnings":["PromQL info: not a counter"]}`: "",
		`{` + value + `,"infos":["not a counter"]}`:                 "",
		`{` + value + `,"isPartial":true}`:                          "the answer may be partial",
		`{"status":"success"}`:                                      "bad_response",
		`<html>Sign in</html>`:                                      "bad_response",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		r := connect(t, PrometheusConfig{URL: server.URL}).settled(t, custom("7"))["p"]["s"]
		if !strings.Contains(r.Missing, want) || near(r, 7) != (want == "") {
			t.Errorf("%s: got %+v, want %s", body, r, want)
		}
		server.Close()
	}
}
