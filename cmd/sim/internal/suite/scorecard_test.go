//go:build !race

// The scorecard simulates tens of millions of requests, which the race detector only makes slower.

package suite

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/sim"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the scorecard from this run, to be reviewed as a diff")

const (
	scorecardFile  = "testdata/scorecard.txt"
	scorecardSeeds = 3
	// The fixed random draw.
	scorecardDraws, scorecardDrawSeed = 30, 7
)

// entry is a line of the scorecard. It keeps the clairvoyant limiter's goodput, which takes up to
// eight runs to find and does not depend on flyball.
type entry struct {
	name      string
	reference int64
	Score
}

// TestScorecard fails when the guard or the law gets clearly worse in any one scenario, or a little
// worse over all. After a change that is meant, run it with -rewrite.
func TestScorecard(t *testing.T) {
	testkit.Slow(t)
	suite := Scenarios()
	cases := append(suite, Random(scorecardDraws, scorecardDrawSeed)...)
	recorded := make([]entry, len(cases))
	if !*rewrite {
		recorded = readScorecard(t, cases)
	}
	got := make([]entry, len(cases))
	err := inParallel(t.Context(), len(cases), nil, func(ctx context.Context, i int) (err error) {
		got[i], err = play(ctx, &cases[i], recorded[i].reference)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if *rewrite {
		writeScorecard(t, got)
		recorded = got
	}
	for i, now := range got {
		// Any change reshuffles which requests are admitted, and that alone moves a score this much.
		compareScores(t, now.name, now.Score, recorded[i].Score, Score{0.003, 4}, 1.3)
	}
	n := len(suite)
	compareScores(t, "the suite", meanOf(got[:n]), meanOf(recorded[:n]), Score{0.0003, 1}, 1.1)
	compareScores(t, "the random draw", meanOf(got[n:]), meanOf(recorded[n:]), Score{0.0003, 1}, 1.1)
}

func compareScores(t *testing.T, name string, now, before, slack Score, factor float64) {
	t.Helper()
	if now.LostGoodput > before.LostGoodput*factor+slack.LostGoodput {
		t.Errorf("%s loses %.2f%% of goodput, and lost %.2f%%", name, 100*now.LostGoodput, 100*before.LostGoodput)
	}
	if now.ViolationSeconds > before.ViolationSeconds*factor+slack.ViolationSeconds {
		t.Errorf("%s is over an objective for %.1f s, and was for %.1f s", name, now.ViolationSeconds, before.ViolationSeconds)
	}
}

// meanOf leaves out the gateway with no ends, whose far larger loss would hide a change in all the others.
func meanOf(entries []entry) Score {
	var scores []Score
	for _, e := range entries {
		if e.name != "gateway-no-ends" {
			scores = append(scores, e.Score)
		}
	}
	return *mean(scores)
}

// play runs flyball on each seed, and the clairvoyant limiter too when rewriting.
func play(ctx context.Context, c *Case, reference int64) (entry, error) {
	e := entry{name: c.Name, reference: reference}
	var ours sim.Result
	for seed := uint64(1); seed <= scorecardSeeds; seed++ {
		r, err := sim.Run(ctx, &c.Scenario, sim.Flyball{}, sim.Options{Seed: seed})
		if err != nil {
			return e, err
		}
		ours.Good += r.Good
		e.ViolationSeconds += float64(r.ViolationSeconds) / scorecardSeeds
		if *rewrite {
			best, err := sim.Clairvoyant(ctx, &c.Scenario, sim.Options{Seed: seed})
			if err != nil {
				return e, err
			}
			e.reference += best.Good
		}
	}
	e.LostGoodput = ours.Lost(&sim.Result{Outcome: sim.Outcome{Counts: sim.Counts{Good: e.reference}}})
	return e, nil
}

func readScorecard(t *testing.T, cases []Case) []entry {
	data, err := os.ReadFile(scorecardFile)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")[1:]
	if len(lines) != len(cases) {
		t.Fatalf("%s has %d scenarios, and there are %d: run with -rewrite", scorecardFile, len(lines), len(cases))
	}
	entries := make([]entry, len(lines))
	for i, line := range lines {
		e := &entries[i]
		_, err := fmt.Sscan(line, &e.name, &e.LostGoodput, &e.ViolationSeconds, &e.reference)
		if err != nil || e.name != cases[i].Name {
			t.Fatalf("%s:%d: is not the line of %s (%v): run with -rewrite", scorecardFile, i+2, cases[i].Name, err)
		}
		e.LostGoodput /= 100
	}
	return entries
}

func writeScorecard(t *testing.T, entries []entry) {
	text := fmt.Appendf(nil, "%-24s %7s %13s %20s\n", "scenario", "lost_%", "seconds_over", "clairvoyant_goodput")
	for _, e := range entries {
		text = fmt.Appendf(text, "%-24s %7.2f %13.1f %20d\n", e.name, 100*e.LostGoodput, e.ViolationSeconds, e.reference)
	}
	if err := os.WriteFile(scorecardFile, text, 0o644); err != nil {
		t.Fatal(err)
	}
}
