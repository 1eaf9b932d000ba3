package signals

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestInspect(t *testing.T) {
	for query, want := range map[string]string{
		`vector(1) + Inf * 1e3`: `[] 0s`,
		`sum by (a, b) (jobs{queue="a}[5m]", x!~'y',}) # other[1h]`:  `[jobs{queue="a}[5m]",x!~"y"}] 0s`,
		`SUM(rate(a[1m])) WITHOUT (pod) / on (x) group_left (y) b:c`: `[a{} b:c{}] 1m0s`,
		`rate(a[1m30s]) > bool rate(a[90]) unless {job="x"}`:         `[a{} {job="x"}] 1m30s`,
		`max_over_time(rate(a[1m])[10m:30s])`:                        `[a{}] 11m0s`,
		`avg_over_time(a[5m:])`:                                      `[a{}] 5m0s`,
		`rate(a[1m]) / rate(b[1h] offset 1w) + c @ end()`:            `[a{}] 1m0s`,
		`rate(a[2m] offset 30s)`:                                     `[a{}] 2m0s`,
		`label_replace(:node:load, "a", "b", "c", "d")`:              `[:node:load{}] 0s`,
		`{"http.requests", "a.b"="c"}`:                               `[{__name__="http.requests","a.b"="c"}] 0s`,
		`a / max_over_time(sum(b)[1h:] offset 1d)`:                   `[a{}] 0s`,

		// MetricsQL
		`rate(a{x="y"})`: `[a{x="y"}] 0s`,
		`median(rate(a[1m]) keep_metric_names) by (pod) limit 3`: `[a{} keep_metric_names{} limit{}] 1m0s`,
		`range_max(rate({job="x"}[1m])[10m:30s]) / b offset 1w`:  `[{job="x"}] 11m0s`,
		`sum(rate(a[5i])) / sum(lag(b[2m])) + c @ end()`:         `[a{} i{} b{}] 2m0s`,
		`lag(a[5m:10s] offset 1m) # b`:                           `[a{}] 5m0s`,
	} {
		if got := fmt.Sprint(inspect(query)); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestASyntaxErrorHasItsPosition(t *testing.T) {
	if err := CheckSyntax("sum(\n  a b)"); err == nil || !strings.HasPrefix(err.Error(), "2:5: ") {
		t.Errorf("got %v, want an error at 2:5", err)
	}
	if err := CheckSyntax("limitk(1, a)"); err != nil {
		t.Errorf("an experimental function was refused: %v", err)
	}
}

func FuzzInspect(f *testing.F) {
	f.Add(`max_over_time(sum by (a) (rate(x{a="b"}[1m] offset 5m))[5m:1m]) # c`)
	f.Add(`with (f = {a="b" or c="d"}) sum(rate(x{f}[5i])) by (a) default 1Ki`)
	f.Fuzz(func(t *testing.T, query string) {
		if selectors, window := inspect(query); len(selectors) > maxSelectors || window < 0 {
			t.Fatalf("got %v over %v", selectors, window)
		}
	})
}

func TestFeedsSurviveAChangeOfOrder(t *testing.T) {
	p := connect(t, PrometheusConfig{URL: "127.0.0.1:1"}) // which is never asked
	before, _ := p.plan(builtins("a", "b"), nil)
	after, _ := p.plan(builtins("b", "a"), before)
	if !maps.Equal(before, after) {
		t.Errorf("the feeds went from %v to %v", before, after)
	}
}

func TestAnAddressNeedsASchemeOrAPort(t *testing.T) {
	for text, want := range map[string]bool{
		"word": false, "word/metrics": false, "word:": false, "user:sesame@word": false, "9090": false, ":9090": false, "[::1]": false,
		"word:9090": true, "[::1]:9090/prefix": true, "http://word": true, "https://word/prefix": true,
	} {
		if _, err := parseURL(text); (err == nil) != want {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestBadConfigurationIsRefused(t *testing.T) {
	for want, cfg := range map[string]PrometheusConfig{
		"must be HOST:PORT":   {},
		"http or https":       {URL: "ftp://user:sesame@localhost"},
		"not a label matcher": {URL: "localhost:1", Matcher: `a="b"} or up{c="d"`},
		"need their quotes":   {URL: "localhost:1", Matcher: `cluster=eu`},
		"absent.yaml":         {URL: "localhost:1", HTTPConfigFile: "absent.yaml"},
	} {
		if _, err := NewPrometheus(cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := NewScraper(ScraperConfig{}); err == nil {
		t.Error("a scraper with no targets was accepted")
	}
}
