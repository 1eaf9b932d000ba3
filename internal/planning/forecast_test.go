package planning_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/planning"
)

func ExampleForecaster() {
	f := planning.NewForecaster(planning.ForecastStep)
	start := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	for at := start; at.Before(start.AddDate(0, 0, 20).Add(8*time.Hour + 45*time.Minute)); at = at.Add(planning.ForecastStep) {
		if at.Hour() >= 9 && at.Hour() < 17 {
			f.Observe(at, 900)
		} else {
			f.Observe(at, 100)
		}
	}
	rate, _ := f.Forecast()
	fmt.Printf("At 08:40 the load is 100/s, and %.0f/s is expected.\n", math.Round(rate/50)*50)
	// Output: At 08:40 the load is 100/s, and 900/s is expected.
}

func TestForecastWithLittleHistory(t *testing.T) {
	f := planning.NewForecaster(planning.ForecastStep)
	f.Observe(time.Unix(1e9, 0), math.NaN())
	if rate, ok := f.Forecast(); ok {
		t.Errorf("forecast %v from nothing", rate)
	}
	f.Observe(time.Unix(1e9, 0), 49)
	f.Observe(time.Unix(1e9-3600, 0), 1000)
	if rate, ok := f.Forecast(); !ok || rate != 49 {
		t.Errorf("got %v, %v; want the latest load, 49", rate, ok)
	}
}

func TestForecastSurvivesAnyInput(t *testing.T) {
	odd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), -1, 0, 5e-324, 1e30, math.MaxFloat64}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		f, at := planning.NewForecaster(time.Duration(random.IntN(90))*time.Minute), time.Unix(-1e4, 0)
		for range 3000 {
			rate := 100 * random.ExpFloat64()
			if random.IntN(10) == 0 {
				rate = odd[random.IntN(len(odd))]
			}
			at = at.Add(time.Duration(random.IntN(30)-5) * time.Minute)
			f.Observe(at, rate)
			if got, _ := f.Forecast(); !(got >= 0) || math.IsInf(got, 0) {
				t.Fatalf("seed %d: forecast %v", seed, got)
			}
		}
	}
}

// A counter that is read wrongly once, as after a reset, must not be expected again the next day.
func TestForecastShrugsOffOneSpike(t *testing.T) {
	const day, spike = 288, 9*288 + 100
	random := rand.New(rand.NewPCG(1, 0))
	usual := func(step int) float64 { return 1000 + 800*math.Sin(2*math.Pi*float64(step)/day) }
	f := planning.NewForecaster(planning.ForecastStep)
	for step := range 20 * day {
		rate := usual(step) + 10*random.NormFloat64()
		if step == spike {
			rate *= 1000
		}
		f.Observe(time.Unix(int64(step)*300, 0), rate)
		if got, _ := f.Forecast(); step > spike+day/2 && math.Abs(got/usual(step+6)-1) > 0.3 {
			t.Fatalf("%d steps after the spike: forecast %.0f, want about %.0f", step-spike, got, usual(step+6))
		}
	}
}

func BenchmarkForecasterObserve(b *testing.B) {
	f, step := planning.NewForecaster(planning.ForecastStep), int64(0)
	for b.Loop() {
		step++
		f.Observe(time.Unix(step*300, 0), float64(step*step%1009))
	}
}
