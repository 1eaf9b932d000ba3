package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/text"
)

// namedFailures is how many failed assertions fit in a sentence.
const namedFailures = 3

// Outcome is one sentence: any assertions that failed, and how the policy with the most goodput compares with no limit.
func (r *Report) Outcome() string {
	unlimited, policies := r.Runs[0], r.Runs[1:]
	best := slices.MaxFunc(policies, func(a, b Run) int { return cmp.Compare(a.Share(a.Good), b.Share(b.Good)) })
	lead := "With " + best.Name
	if len(policies) > 1 {
		lead += fmt.Sprintf(", whose goodput is the highest of the %d policies", len(policies))
	}
	refused := text.FixedPercent(best.Share(best.Refused), 1) + " refused"
	if best.Shadowed > 0 {
		refused += " (" + text.FixedPercent(best.Share(best.Shadowed), 1) + " more but for shadow mode)"
	}
	return fmt.Sprintf("%s, %s of requests were served in time (%s) and %s, against %s in time (%s) with no limit%s.",
		lead, text.FixedPercent(best.Share(best.Good), 1), best.aside(), refused,
		text.FixedPercent(unlimited.Share(unlimited.Good), 1), unlimited.aside(), r.verdict())
}

// aside qualifies a run's goodput.
func (r Run) aside() string {
	aside := "no answers"
	if r.Answered() {
		aside = "p99 " + text.Latency(r.P99)
	}
	if r.cutShort() {
		aside += ", " + text.FixedPercent(r.Share(r.Unfinished), 1) + " unfinished at the end"
	}
	return aside
}

// verdict ends the sentence, if anything was asserted.
func (r *Report) verdict() string {
	var failed []string
	asserted := false
	for _, run := range r.Runs {
		for _, v := range run.Assertions {
			asserted = true
			if !v.Passed {
				failed = append(failed, fmt.Sprintf("%s of %s (%s got %s)", strings.TrimSpace(v.Endpoint+" "+v.Assertion), v.Bound, run.Name, v.Got))
			}
		}
	}
	switch n := len(failed); {
	case !asserted:
		return ""
	case n == 0:
		return "; every assertion held"
	case n > namedFailures:
		failed = append(failed[:namedFailures], "and more")
	}
	return "; " + text.Count(r.Failed(), "assertion", "assertions") + " failed: " + strings.Join(failed, ", ")
}
