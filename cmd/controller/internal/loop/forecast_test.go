package loop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/signals"
)

// prometheusWithHistory has the last four days of a policy that is offered 100 requests a second,
// and 400 for the two hours that start a quarter of an hour after this time of day.
func prometheusWithHistory(t *testing.T) *testserver.Prometheus {
	const step = 2 * time.Minute
	now := time.Now()
	var text []byte
	for _, series := range []struct {
		selector string
		share    float64
	}{
		{`admitted_total{policy="orders",env="prod"}`, 0.5},
		{`admitted_total{policy="orders",env="test"}`, 7},
		{`refused_total{policy="orders",env="prod",reason="rate"}`, 0.3},
		{`refused_total{policy="orders",env="prod",reason="blocked"}`, 7},
		{`shadowed_total{policy="orders",env="prod",reason="rate"}`, 0.2},
	} {
		total := 0.0
		for ago := 96 * time.Hour; ago >= 0; ago -= step {
			rate := 100.0
			if since := (96*time.Hour - ago) % (24 * time.Hour); since > 15*time.Minute && since <= 135*time.Minute {
				rate = 400
			}
			total += series.share * rate * step.Seconds()
			text = fmt.Appendf(text, "flyball_requests_%s %.0f %d\n", series.selector, total, now.Add(-ago).Unix())
		}
	}
	dir, addr := t.TempDir(), testserver.FreeAddr(t)
	samples, config, data := filepath.Join(dir, "samples"), filepath.Join(dir, "prometheus.yml"), filepath.Join(dir, "data")
	if err := errors.Join(os.WriteFile(samples, append(text, "# EOF\n"...), 0o600), os.WriteFile(config, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	backfill := exec.Command(testserver.Find(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=200h", samples, data)
	if output, err := backfill.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p := &testserver.Prometheus{URL: "http://" + addr}
	p.Process = testserver.Start(t, testserver.Answers(p.URL+"/-/ready"), "prometheus",
		"--config.file", config, "--storage.tsdb.path", data, "--web.listen-address", addr)
	return p
}

func TestForecastFromPrometheus(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	server := prometheusWithHistory(t)
	source := get(signals.NewPrometheus(signals.PrometheusConfig{URL: server.URL, Matcher: `env="prod"`}))(t)
	t.Cleanup(source.Close)
	c := f.start(source)
	testserver.Eventually(t, "a forecast", func() bool { return c.Status().Policies[0].Forecast != nil })
	if got := c.planner.forecasts.all()["orders"]; math.Abs(got.offered-100) > 10 || got.ahead < 300 || got.ahead > 500 {
		t.Errorf("got %+v, want 100 now and about 400 ahead", got)
	}
	if n := testutil.CollectAndCount(c.planner, "flyball_forecast_offered_rate"); n != 1 {
		t.Errorf("%d forecasts are exported, want 1", n)
	}
}

// steadyHistory offers every policy the same load, and fails any query for more than its limit.
type steadyHistory struct {
	policies, queries int
	limit             time.Duration
}

func (h *steadyHistory) Offered(_ context.Context, from, to time.Time, each func(string, time.Time, float64)) error {
	h.queries++
	if to.Sub(from) > h.limit {
		return errors.New("too many samples")
	}
	for i := range h.policies {
		name := fmt.Sprint("p", i)
		for at := from; at.Before(to); at = at.Add(planning.ForecastStep) {
			each(name, at, 50)
		}
	}
	return nil
}

func TestHistoryQueries(t *testing.T) {
	text := "policies:\n"
	for i := range 20 {
		text += fmt.Sprintf("  - {name: p%d, rate: 1/s}\n", i)
	}
	file, now := newFixture(t, text).start(nil).file, time.Now()
	history := &steadyHistory{policies: 25, limit: longestQuery}
	f := &forecasts{history: history, file: file}
	expect := func(when string, now time.Time, fails bool, queries int) {
		t.Helper()
		history.queries = 0
		err := f.catchUp(t.Context(), now)
		if all := f.all(); (err != nil) != fails || history.queries != queries || len(all) != 20 || math.Abs(all["p7"].ahead-50) > 0.01 {
			t.Errorf("%s: %d queries, %d forecasts such as %+v, %v", when, history.queries, len(all), all["p7"], err)
		}
	}
	expect("at the start", now, false, 84)
	expect("within the step", now, false, 0)
	expect("a step later", now.Add(planning.ForecastStep), false, 1)
	history.limit = 4 * time.Hour
	expect("when a query fails", now.Add(6*time.Hour), true, 1)
	expect("on trying again", now.Add(6*time.Hour), false, 2)
}

func TestRecommendationOutlastsOutages(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	f.report(wire.Load{Offered: 800, Admitted: 100}) // the one agent sheds the rest
	c := f.start(&f.dial)
	testserver.Eventually(t, "a recommendation", func() bool { return c.Status().Policies[0].RecommendedReplicas == 10 })
	f.etcd.Stop()
	testserver.Eventually(t, "etcd to be missed", func() bool { return c.Status().Stale })
	before := c.planner.replicas.Load()
	testserver.Eventually(t, "another step", func() bool { return c.planner.replicas.Load() != before })
	const want = `
# HELP flyball_recommended_replicas Replicas needed for the load offered now or forecast.
# TYPE flyball_recommended_replicas gauge
flyball_recommended_replicas{policy="orders"} 10
`
	if err := testutil.CollectAndCompare(c.planner, strings.NewReader(want)); err != nil {
		t.Error(err)
	}
}

func TestForecastIsConvertedToCost(t *testing.T) {
	var cost requestCost
	var got float64
	for at := time.Duration(0); at < 11*time.Minute; at += planning.RecommendEvery {
		got = cost.convert(forecast{ahead: 30, offered: 10, began: time.Unix(0, 0).Add(at.Truncate(planning.ForecastStep))}, 500)
	}
	if math.Abs(got-1500) > 1e-6 {
		t.Errorf("30 requests that cost 50 each came to %v", got)
	}
}

func TestScheduleMovesThePublishedBounds(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	f.startThrottled()
	at := func(d time.Duration) string { return time.Now().UTC().Add(d).Format(time.DateTime) }
	f.write(strings.Replace(backlogPolicy, "rate: 100/s,", fmt.Sprintf(
		"rate: 100/s, schedule: [{name: sale, zone: UTC, start: %s, end: %s, min_rate: 300/s}],", at(2*time.Second), at(12*time.Second)), 1))
	f.await("the event", func(p PolicyStatus) bool { return p.Rate == 300 && p.MinRate == 300 })
	f.await("its end", func(p PolicyStatus) bool { return p.Rate <= 100 && p.MinRate == 90 })
}
