package trace_test

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/flyball/flyball/sim/trace"
)

// The figures are those published with the files.
func TestPublicTraces(t *testing.T) {
	dir := os.Getenv("FLYBALL_TRACES")
	if dir == "" {
		t.Skip("FLYBALL_TRACES does not name the folder of public traces")
	}
	for _, c := range []struct {
		file, cost                          string
		requests, span, peak, minute, spent float64
		disorder, missing, keys             int
	}{
		{file: "azure-llm-2023-conv.csv", requests: 19366, span: 3501.721937, peak: 19, minute: 502, cost: "GeneratedTokens", spent: 4088665},
		{file: "mooncake-conversation.jsonl", requests: 12031, span: 3536.999, peak: 28, minute: 247, cost: "input_length", spent: 144793823},
		{file: "worldcup98-per-minute.csv", requests: 1268051707, span: 4233600, peak: 3823.7667},
		{file: "nab-elb-request-count.csv", requests: 249327, span: 1212000, peak: 2.1867, missing: 8},
		{file: "nab-nyc-taxi.csv", requests: 156219716, span: 18576000, peak: 21.7761},
		{file: "apache-combined.log", requests: 10000, span: 298859, peak: 9, minute: 136, disorder: 4915, keys: 1753},
		{file: "nasa-1995-07-01-common.log", requests: 13376, span: 21565, peak: 8, minute: 87, keys: 1245},
		{file: "nginx-plus-status.jsonl", requests: 28384, span: 2554.077, peak: 19.0122},
		{file: "locust-api_stats_history.csv", requests: 2050, span: 56, peak: 49},
		{file: "k6-stress.csv", requests: 1312, span: 54, peak: 45, minute: 1072},
		{file: "k6-result.json", requests: 28, span: 1.833977384, peak: 16, minute: 28},
		{file: "jmeter-csv.jtl", requests: 599, span: 7.025, peak: 129, minute: 599, disorder: 297},
	} {
		t.Run(c.file, func(t *testing.T) {
			tr, err := trace.Open(t.Context(), filepath.Join(dir, c.file), trace.Options{Cost: c.cost})
			if err != nil {
				t.Fatal(err)
			}
			defer tr.Close()
			s := tr.Summary
			if s.Requests != c.requests || math.Abs(s.SpanSeconds-c.span) > 1e-6 || math.Abs(s.PeakRate-c.peak) > 1e-4 ||
				s.PeakMinute != c.minute || s.Cost != c.spent || s.OutOfOrderRows != c.disorder || s.MissingSteps != c.missing {
				t.Fatalf("got %+v\nwant %+v", s, c)
			}
			if c.requests > 1e6 {
				return
			}
			all, keys := arrivals(t, tr, 1), map[string]bool{}
			for _, a := range all {
				if a.Key != "" {
					keys[a.Key] = true
				}
			}
			if len(all) != int(c.requests) || len(keys) != c.keys {
				t.Errorf("replayed %d requests with %d keys, want %v with %d", len(all), len(keys), c.requests, c.keys)
			}
		})
	}
}
