package signals

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/policy"
)

// startScraper returns a function that moves the clock, scrapes, and reads.
func startScraper(t *testing.T, cfg ScraperConfig, policies []policy.Policy) func(time.Duration) readings {
	s, err := NewScraper(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	var c clock
	s.now = c.now
	return func(d time.Duration) readings {
		c.advance(d)
		s.Read(t.Context(), policies)
		s.running.Wait()
		return s.Read(t.Context(), policies)
	}
}

func TestScraperCombinesAgents(t *testing.T) {
	a, b := startAgent(t), startAgent(t)
	after := startScraper(t, ScraperConfig{Targets: []string{a.addr(), b.URL, b.addr()}}, append(builtins("shop", "unused"), custom("x")...))
	a.work("shop", 5000, 10, 100, 2) // before the first scrape, so in no window
	b.work("shop", 0, 0, 0, 6)
	if r := after(0)["shop"]; r["p99"].Missing != oneOnly || r["cpu"].Missing != oneOnly || !near(r["queue"], 4) {
		t.Errorf("after one scrape: %+v", r)
	}
	a.work("shop", 98, 0.01, 0.2, 2)
	b.work("shop", 2, 0.15, 0.6, 8)
	all := after(time.Second)
	if r := all["shop"]; !near(r["p99"], 0.144) || !near(r["cpu"], 0.4) || !near(r["queue"], 5) ||
		r["p99"].Window != 3*time.Second || r["queue"].Window != 0 || r["cpu"].Interval != time.Second {
		t.Errorf("after two: %+v", r)
	}
	if !strings.Contains(all["unused"]["cpu"].Missing, "no agent reports") || !strings.Contains(all["p"]["s"].Missing, "needs a Prometheus") {
		t.Errorf("got %+v", all)
	}
	if r := after(300 * time.Millisecond)["shop"]["cpu"]; r.Age != 300*time.Millisecond || b.scrapes.Load() != 2 {
		t.Errorf("between scrapes: %+v, with %d scrapes", r, b.scrapes.Load())
	}
	for range 4 {
		all = after(time.Second)
	}
	if r := all["shop"]; !strings.Contains(r["p99"].Missing, "no request finished") || !near(r["cpu"], 0) {
		t.Errorf("when idle: %+v", r)
	}
}

func TestScraperSurvivesACounterReset(t *testing.T) {
	a := startAgent(t)
	after := startScraper(t, ScraperConfig{Targets: []string{a.addr()}}, builtins("shop"))
	a.work("shop", 50, 0.001, 500, 0)
	after(0)
	a.work("shop", 0, 0, 0.5, 0)
	after(time.Second)
	a.latency.Reset()
	a.cpu.Reset()
	a.work("shop", 100, 0.15, 0.1, 0)
	if r := after(time.Second)["shop"]; !near(r["p99"], 0.16) || !near(r["cpu"], 0.5) {
		t.Errorf("got %+v", r)
	}
}

func TestScraperDropsDeadTargets(t *testing.T) {
	a, b := startAgent(t), startAgent(t)
	var log bytes.Buffer
	after := startScraper(t, ScraperConfig{
		Targets: []string{"user:sesame@" + a.addr(), b.addr()}, Logger: slog.New(slog.NewTextHandler(&log, nil)),
	}, builtins("shop"))
	a.work("shop", 0, 0, 0, 100)
	b.work("shop", 0, 0, 0, 10)
	after(0)
	a.Close()
	if r := after(time.Second)["shop"]["queue"]; !near(r, 55) {
		t.Errorf("one missed scrape: %+v", r)
	}
	if r := after(3 * time.Second)["shop"]["queue"]; !near(r, 10) {
		t.Errorf("one dead: %+v", r)
	}
	b.Close()
	if r := after(2 * time.Second)["shop"]["queue"]; r.Age != 2*time.Second {
		t.Errorf("the last one just dead: %+v", r)
	}
	if r := after(2 * time.Second)["shop"]["queue"]; !strings.Contains(r.Missing, "connection refused") {
		t.Errorf("all dead: %+v", r)
	}
	if strings.Count(log.String(), "is down") != 2 || strings.Contains(log.String(), "sesame") {
		t.Errorf("logged %s", &log)
	}
}

func TestScraperRefusesBadAnswers(t *testing.T) {
	repeat := func(line string, n int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			for i := range n {
				_, _ = io.WriteString(w, strings.Replace(line, "NUMBER", fmt.Sprint(i), 1))
			}
		}
	}
	for want, handler := range map[string]http.HandlerFunc{
		"HTTP 404":              http.NotFound,
		"no agent reports":      repeat("<html>\n", 1),
		"NaN is not a count":    repeat("flyball_queue_length{policy=\"shop\"} NaN\n", 1),
		"parsing error":         repeat("flyball_queue_length{pol", 1),
		"not one of an agent's": repeat("flyball_request_duration_seconds_bucket{policy=\"shop\",le=\"NUMBER\"} 1\n", 100),
		"larger than 64 MiB":    repeat(strings.Repeat("#", 1<<19)+"\n", 129),
	} {
		server := httptest.NewServer(handler)
		after := startScraper(t, ScraperConfig{Targets: []string{server.URL}, Timeout: time.Minute}, builtins("shop"))
		if r := after(0)["shop"]["queue"]; !strings.Contains(r.Missing, want) {
			t.Errorf("got %+v, want %s", r, want)
		}
		server.Close()
	}
}

func TestAHungServerDoesNotHoldUpRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer server.Close()
	p := connect(t, PrometheusConfig{URL: server.URL, Timeout: time.Hour})
	defer p.Close()
	if r := p.Read(t.Context(), builtins("shop"))["shop"]["p99"]; r.Missing != notYet {
		t.Errorf("got %+v", r)
	}
	after := startScraper(t, ScraperConfig{Targets: []string{server.URL}, Timeout: 20 * time.Millisecond}, builtins("shop"))
	if r := after(0)["shop"]["p99"]; !strings.Contains(r.Missing, "no answer within 20ms") {
		t.Errorf("got %+v", r)
	}
}

func FuzzParseMetrics(f *testing.F) {
	f.Add(`flyball_queue_length{policy="p"} 1
flyball_cpu_busy_seconds_total{policy="p"} 2 1000
flyball_request_duration_seconds_bucket{policy="p",le="0.5"} 3
flyball_request_duration_seconds_bucket{policy="p",le="+Inf"} 4
`)
	f.Fuzz(func(t *testing.T, text string) {
		samples, _ := parseMetrics(strings.NewReader(text), map[string]bool{"p": true})
		zero := map[string]sample{"p": {
			"flyball_request_duration_seconds_bucket": {buckets: map[float64]float64{1: 0}},
			"flyball_cpu_busy_seconds_total":          {values: []float64{0}},
		}}
		agents := liveAgents{agents: [][]scrape{{{time.Unix(0, 0), zero}, {time.Unix(1, 0), samples}}}}
		for _, signal := range builtins("p")[0].Signals() {
			if r := agents.reading("p", signal); math.IsNaN(r.Value) || math.IsInf(r.Value, 0) {
				t.Fatalf("%s: %+v", signal.Name, r)
			}
		}
	})
}
