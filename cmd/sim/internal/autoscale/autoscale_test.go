package autoscale_test

import (
	"testing"
	"time"

	"github.com/flyball/flyball/cmd/sim/internal/autoscale"
)

func TestTooLittleLoad(t *testing.T) {
	for _, rates := range [][]float64{nil, {5}, {0, 0, 0}} {
		options := autoscale.Options{CPU: 0.7, For: time.Hour, Peak: 5}
		if _, err := autoscale.Compare(t.Context(), autoscale.Load{Step: time.Minute, Rates: rates}, options); err == nil {
			t.Errorf("%v: no error", rates)
		}
	}
}
