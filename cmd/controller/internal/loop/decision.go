package loop

import (
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
)

// explain gives a decision as operators see it.
func explain(d adaptive.Decision, now time.Time) wire.Decision {
	explained := wire.Decision{Reason: d.Reason, Signal: d.Signal, Text: d.String(), Rate: d.Setting.Rate, Since: now.UTC().Truncate(time.Millisecond)}
	if d.Reason == reason.Steady {
		explained.Signal = "" // which healthy signal is nearest its target is noise
	}
	return explained
}
