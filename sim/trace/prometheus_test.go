package trace_test

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/sim/trace"
)

func TestQuery(t *testing.T) {
	server := api.Config{Address: testserver.StartPrometheus(t, []string{}, time.Minute).URL}
	day := trace.Options{From: "2024-03-13", To: "2024-03-14", Step: 3 * time.Second}

	tr, err := trace.Query(t.Context(), server, "vector(7)", day)
	if err != nil {
		t.Fatal(err)
	}
	defer tr.Close()
	if s := tr.Summary; s.Rows != 28_800 || s.Requests != 7*86400 || s.MissingSteps != 0 || s.PeakRate != 7 {
		t.Errorf("a range of more than 11,000 points should be split with no gap or overlap: got %+v", s)
	}
	for query, want := range map[string]string{
		"nothing": "no data", "sum(": "bad_data", "vector(time())": "running total", "increase(x[1m])": "use rate()",
	} {
		if _, err := trace.Query(t.Context(), server, query, day); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}
