package backtest_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/cmd/sim/internal/backtest"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/sim/trace"
)

func score(t *testing.T, path string) (backtest.Score, error) {
	t.Helper()
	opened, err := trace.Open(t.Context(), path, trace.Options{Kind: "count"})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	return backtest.Run(opened)
}

// series writes a count for each step, given the hours since the start. NaN leaves the row out.
func series(t *testing.T, days float64, step time.Duration, count func(hours float64) float64) string {
	t.Helper()
	rows, start := []byte("time,count\n"), time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	for at := time.Duration(0); at.Hours() < 24*days; at += step {
		if n := count(at.Hours()); !math.IsNaN(n) {
			rows = fmt.Appendf(rows, "%s,%.0f\n", start.Add(at).Format(time.DateTime), max(0, n))
		}
	}
	path := filepath.Join(t.TempDir(), "load.csv")
	if err := os.WriteFile(path, rows, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectRatio(t *testing.T, path string, most float64) {
	t.Helper()
	s, err := score(t, path)
	if err != nil {
		t.Fatal(err)
	}
	baseline := min(s.NaiveMAE, s.SeasonalNaiveMAE)
	t.Logf("%.3f of the baseline: %+v", s.MAE/baseline, s)
	if !(s.MAE <= most*baseline) {
		t.Errorf("want at most %v of the baseline", most)
	}
}

func TestRealSeries(t *testing.T) {
	testkit.Slow(t)
	folder := os.Getenv("FLYBALL_TRACES")
	if folder == "" {
		t.Skip("FLYBALL_TRACES is not set")
	}
	for name, most := range map[string]float64{"nab-nyc-taxi.csv": 0.7, "worldcup98-per-minute.csv": 1, "nab-elb-request-count.csv": 1} {
		t.Run(name, func(t *testing.T) { expectRatio(t, filepath.Join(folder, name), most) })
	}
}

func TestSyntheticSeries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	office := func(hours float64) float64 {
		load := 1000 + 4000*math.Pow(math.Sin(hours*math.Pi/24), 8)
		if int(hours/24)%7 >= 5 {
			load = 1000
		}
		return load * (1 + 0.2*math.Sin(hours/13)) * (1 + 0.01*random.NormFloat64())
	}
	walk := 1e4
	for _, c := range []struct {
		name  string
		most  float64
		count func(hours float64) float64
	}{
		{"office hours", 0.5, office},
		{"gaps", 0.5, func(hours float64) float64 {
			if random.IntN(20) == 0 || hours > 300 && hours < 330 {
				return math.NaN()
			}
			return office(hours)
		}},
		{"growth", 0.5, func(hours float64) float64 { return office(hours) * math.Exp(hours/200) }},
		{"noise", 0.8, func(float64) float64 { return 1000 + 100*random.NormFloat64() }},
		// Nothing can beat the latest value here, so this is the price of trying.
		{"random walk", 1.02, func(float64) float64 { walk += 30 * random.NormFloat64(); return walk }},
	} {
		t.Run(c.name, func(t *testing.T) { expectRatio(t, series(t, 28, 5*time.Minute, c.count), c.most) })
	}
}

func TestBaselinesOnARamp(t *testing.T) {
	s, err := score(t, series(t, 9, 10*time.Minute, func(hours float64) float64 { return 60 * hours }))
	if err != nil || s.NaiveMAE != 30 || s.SeasonalNaiveMAE != 1440 || s.Season != "day" || s.Points != 2*144 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestNoLookAhead(t *testing.T) {
	// The last half hour jumps by 9000. Each of its three steps must be missed in full.
	s, err := score(t, series(t, 2, 10*time.Minute, func(hours float64) float64 { return 1000 + 9000*math.Floor(hours/47.5) }))
	if total := s.MAE * float64(s.Points); err != nil || math.Abs(total-27000) > 1 {
		t.Errorf("the errors add up to %v, %v; want 27000", total, err)
	}
}

func TestUnfitTraces(t *testing.T) {
	flat := func(float64) float64 { return 5 }
	for want, path := range map[string]string{
		"too short: it covers 12h": series(t, 0.5, time.Minute, flat),
		"at least every hour":      series(t, 30, 24*time.Hour, flat),
	} {
		if _, err := score(t, path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
