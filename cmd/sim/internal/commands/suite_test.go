package commands

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flyball/flyball/cmd/sim/internal/suite"
)

func runSuite(t *testing.T, args ...string) (output string, code int) {
	t.Helper()
	var stdout, stderr strings.Builder
	if code = New().Run(t.Context(), append([]string{"suite"}, args...), &stdout, &stderr); code != 0 {
		return stderr.String(), code
	}
	return stdout.String(), 0
}

func TestSuiteFlags(t *testing.T) {
	for _, c := range []struct {
		args, want string
		code       int
	}{
		{"--list", "netflix-vegas-windowed-tuned", 0},
		{"--random=2 --seed=9 --list", "random-9-2", 0},
		{"--scenarios=llm --laws=flyball,envoy-fixed* --seeds=1", "Worst gap: in llm", 0},
		{"--scenarios=llm --timeline=9", "GOODPUT", 0},
		{"--scenarios=llm --laws=static-rate --tune", `"rate_per_capacity"`, 0},
		{"--laws=flybal", `no law matches "flybal"`, 2},
		{"--scenarios=[", `no scenario matches "["`, 2},
		{"--seeds=0", "--seeds", 2},
		{"--timeline=9", "one scenario and one law", 2},
		{"--scenarios=gateway --laws=sentinel --timeline=9", "cannot run in a gateway", 2},
		{"--random=1 --trace=x.csv", "not both", 2},
		{"--trace=missing.csv", "missing.csv", 1},
	} {
		if out, code := runSuite(t, strings.Fields(c.args)...); code != c.code || !strings.Contains(out, c.want) {
			t.Errorf("%s: exit %d, want %d and %q in\n%s", c.args, code, c.code, c.want, out)
		}
	}
}

func TestSuiteOverloadsATrace(t *testing.T) {
	var rows strings.Builder
	rows.WriteString("timestamp,tokens\n")
	for i := range 3000 {
		fmt.Fprintf(&rows, "%d,%d\n", 1_700_000_000+i/10, 100+i%7*20)
	}
	file := filepath.Join(t.TempDir(), "trace.csv")
	if err := os.WriteFile(file, []byte(rows.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	out, _ := runSuite(t, "--trace="+file, "--trace.work=tokens", "--laws=flyball,no-limit", "--seeds=1", "--json")
	var report suite.Report
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatalf("%v in %s", err, out)
	}
	if len(report.Scenarios) != 3 || report.Laws[0].LostGoodput > 0.2 || report.Laws[1].LostGoodput < 0.5 {
		t.Errorf("flyball should keep most goodput, and no limit should lose most:\n%s", out)
	}
}
