package figures

import (
	"os"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

const suiteJSON = `{"seeds": 2, "worst_gap": {"scenario": "surge", "lost_goodput": 0.012},
	"laws": [
		{"name": "flyball", "lost_goodput": 0.02, "violation_seconds": 3, "latency_only": {}},
		{"name": "aimd", "lost_goodput": 0.5, "violation_seconds": 90, "latency_only": {}},
		{"name": "aimd-tuned", "lost_goodput": 0.01, "violation_seconds": 7, "latency_only": {}}],
	"scenarios": [{"name": "surge"}, {"name": "edge", "gateway": true, "seconds": 60,
		"gap": {"rival": "aimd"}, "laws": {"flyball": {"lost_goodput": 0.1}, "aimd": {"lost_goodput": 0.2}}}]}`

const streamsJSON = `{"servers": [{}, {}], "chats": [{"name": "chat", "healthy_refused": [0, 0.02], "laws": [
	{"name": "flyball", "lost_goodput": [0.01, 0.03], "p99_over_target": [0.9, 1.25]},
	{"name": "tuned for goodput: 5 waiting", "lost_goodput": [0, 0], "p99_over_target": [2, 2]}]}]}`

func TestTheManualTakesTheTables(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/comparison.md")
	testkit.Must(t, err)
	page := testkit.File(t, string(manual))
	testkit.Must(t, Write(page, "suite", strings.NewReader(suiteJSON)))
	testkit.Must(t, Write(page, "streams", strings.NewReader(streamsJSON)))
	if Write(page, "suite", strings.NewReader(streamsJSON)) == nil || Write(page, "suite", strings.NewReader("")) == nil {
		t.Error("took what is not the suite's report")
	}
	written, err := os.ReadFile(page)
	testkit.Must(t, err)
	for _, want := range []string{
		"1 scenarios and 2 seeds",
		"--:|\n| aimd-tuned | 1.00%, 7 | 0.00%, 0 | 50.00%, 90 |\n| flyball | 2.00%, 3 | 0.00%, 0 |  |\n\n",
		"`surge`, by 1.2 points",
		"| edge, 60 s | 10.00%, 0 | aimd | 20.00%, 0 |",
		"| flyball | 2.0%, 1 |\n| tuned for goodput | 0.0%, 2 |",
		"1.25 times its target. At half of capacity it refuses 1.00% on average, and 2.00% at worst",
	} {
		if !strings.Contains(string(written), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
