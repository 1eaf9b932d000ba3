package report

import (
	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/limiter"
)

// rowMeaning explains a row of the table.
func rowMeaning(name string) string {
	return map[string]string{
		"Offered":           "Requests that clients sent. A retry counts again.",
		"Admitted":          "Those let through to the service.",
		"Refused":           "Those turned away, as with a 429.",
		"Would be refused":  "Admitted only because the policy is in shadow mode.",
		"Goodput":           "Those served in time: within the deadline above, if there is one.",
		"Timed out":         "Answered after the client had given up.",
		"Failed":            "Found the service's own queue full.",
		"Unfinished":        "Still in flight when the load ended, which ends the run.",
		"Lost goodput":      "The shortfall from an ideal limiter, which knows the true capacity and every queue.",
		"p50":               "Half of the answers were quicker than this.",
		"p99":               "99 in 100 answers were quicker than this.",
		"Over an objective": "The time for which p99, CPU or a backlog was above its target.",
	}[name]
}

// term is a word that a chart of states shows.
type term struct {
	Name    string
	Color   chart.Color
	Meaning string
}

func reasonTerms() []term {
	of := func(why reason.Reason, color chart.Color, meaning string) term {
		return term{string(why), color, meaning}
	}
	return []term{
		of(reason.Fixed, chart.Gray, "The policy has no objectives, so its limit never moves."),
		of(reason.Overridden, chart.Gray, "An operator's pin or shadow is in force."),
		of(reason.Steady, chart.Gray, "Every signal is within its target, and the rate holds nothing back."),
		of(reason.AtTarget, chart.Blue, "Requests are held back, and a signal has no room to spare."),
		of(reason.Raise, chart.Green, "The rate was raised: it held requests back while every signal had room."),
		of(reason.Cut, chart.Red, "The rate was cut, because a signal was over its target."),
		of(reason.Trim, chart.Purple, "Latency was over its target, so the guards were told to aim lower."),
		of(reason.Guarding, chart.Purple, "The guards are refusing the excess, and need no help from the rate."),
		of(reason.Lift, chart.Green, "A rate that a signal called for is no longer needed."),
		of(reason.Settling, chart.Gray, "Waiting for the signals to show the last change."),
		of(reason.AtMin, chart.Red, "A signal is over its target, but the rate is already at min_rate."),
		of(reason.AtMax, chart.Blue, "Requests are held back by max_rate."),
		of(reason.NotLoad, chart.Orange, "A signal is over its target, but this policy's load is not the cause."),
		of(reason.NoData, chart.Orange, "A signal has no reading, so nothing is raised."),
		of(reason.Easing, chart.Orange, "A signal has long had no reading, so the rate returns to the policy's own, or to none."),
	}
}

func guardTerms() []term {
	return []term{
		{limiter.GuardCalm.String(), chart.Green, "There is no overload, and the cap leaves room."},
		{limiter.GuardOverloaded.String(), chart.Purple, "The cap is holding latency down, and refusing the excess."},
		{limiter.GuardProbing.String(), chart.Orange, "The cap is briefly lowered, to measure latency without a queue."},
		{limiter.GuardObserving.String(), chart.Gray, "The policy is in shadow mode, so the cap refuses nothing."},
	}
}
