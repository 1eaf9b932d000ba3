package demo

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/cli/webserver"
	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
)

func TestRoundLeavesNothingBehind(t *testing.T) {
	testkit.Slow(t)
	for source, path := range map[string]func(*testing.T) string{
		"Prometheus at":             func(t *testing.T) string { return filepath.Dir(testserver.Find(t, "prometheus")) },
		"scraped by the controller": (*testing.T).TempDir,
	} {
		t.Run(source, func(t *testing.T) {
			scratch := t.TempDir()
			t.Setenv("PATH", path(t))
			t.Setenv("TMPDIR", scratch)
			scenario := loadgen.Rescue()
			scenario.Phases = []loadgen.Phase{{Name: "brief", Duration: 2 * time.Second, Offered: 50, Workers: 4}}
			var out strings.Builder
			err := Run(t.Context(), Config{
				Scenario: scenario, Rounds: 1, Web: webserver.Config{Address: "127.0.0.1:0"}, Out: &out, Log: slog.New(slog.DiscardHandler),
			})
			if err != nil || !strings.Contains(out.String(), source) || strings.Count(out.String(), "brief") != 3 {
				t.Errorf("want two seconds and a summary, with signals %q; got %v and\n%s", source, err, &out)
			}
			if !regexp.MustCompile(`Console +http://127\.0\.0\.1:\d+/\?policy=checkout\n`).MatchString(out.String()) {
				t.Errorf("no address for the console in\n%s", &out)
			}
			if files, err := os.ReadDir(scratch); err != nil || len(files) > 0 {
				t.Errorf("left %v (%v)", files, err)
			}
			for _, addr := range regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(out.String(), -1) {
				if conn, err := net.Dial("tcp", addr); err == nil {
					conn.Close()
					t.Errorf("%s still listens", addr)
				}
			}
		})
	}
}

func TestScenarioPolicyIsValid(t *testing.T) {
	s := loadgen.Rescue()
	policies, err := policy.Parse("rescue", []byte(s.PolicyFile()))
	if err != nil || policies[0].Target() != s.Target {
		t.Errorf("got %+v, %v", policies, err)
	}
}
