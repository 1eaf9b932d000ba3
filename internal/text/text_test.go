package text_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/flyball/flyball/internal/text"
)

func TestForms(t *testing.T) {
	for _, c := range [][2]string{
		{text.Number(0.012345), "0.0123"}, {text.Number(99.99), "100"}, {text.Number(78901.2), "78901"},
		{text.Short(999.4), "999"}, {text.Short(999.6), "1k"}, {text.Short(7_891_000), "7.89M"},
		{text.Whole(999), "999"}, {text.Whole(1234566.6), "1,234,567"}, {text.Whole(-123456), "-123,456"},
		{text.Count(1, "policy", "policies"), "1 policy"}, {text.Count(0, "policy", "policies"), "0 policies"},
		{text.PerSecond(1.0 / 6), "0.167/s"},
		{text.Rate(0), "0/s"}, {text.Rate(7890), "7.89k/s"}, {text.Rate(1.0 / 6), "10/m"}, {text.Rate(1.0 / 1800), "2/h"},
		{text.Percent(0.04561), "4.56%"}, {text.FixedPercent(0.5, 2), "50.00%"},
		{text.RoughPercent(0), "0%"}, {text.RoughPercent(0.001), "<1%"}, {text.RoughPercent(0.456), "46%"},
		{text.Latency(0), "0s"}, {text.Latency(0.25), "250ms"}, {text.Latency(0.9999), "1s"}, {text.Latency(76.71), "76.7s"}, {text.Latency(1661.2), "1661s"},
		{text.Duration(time.Hour), "1h"}, {text.Duration(10 * time.Minute), "10m"}, {text.Duration(time.Hour + time.Second), "1h0m1s"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestElapsedIsWrittenAsPrometheusWritesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, unit := range []time.Duration{time.Millisecond, -time.Second, time.Minute, time.Hour, 73 * 24 * time.Hour} {
		for range 200 {
			d := time.Duration(random.IntN(1400)) * unit
			if got, want := text.Elapsed(d.Seconds()), model.Duration(d).String(); got != want {
				t.Fatalf("%v: got %s, want %s", d, got, want)
			}
		}
	}
}
