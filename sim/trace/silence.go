package trace

import (
	"fmt"
	"time"
)

const (
	// silentGap is the shortest gap that counts as silence. A quiet night is shorter.
	silentGap = 20 * time.Hour
	// silentSteps is the same for a series with a long step.
	silentSteps = 10
	// silentShare of a trace's span must be silence before it is remarked on. Weekends are less.
	silentShare = 0.9
)

// silence describes a trace that is nearly all gaps, as when one row has the wrong year.
type silence struct {
	// Seconds is the length of all the gaps together, before any change of speed.
	Seconds float64 `json:"seconds"`
	// The longest gap runs from the row at one line, or other place in the file, to the row at another.
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	FromLine string    `json:"from_line"`
	ToLine   string    `json:"to_line"`
}

func (s *silence) String() string {
	return fmt.Sprintf("nothing arrives between %s (%s) and %s (%s): correct the date if it is wrong, or cut the trace with --trace.from and --trace.to",
		s.FromLine, s.From.Format(time.RFC3339), s.ToLine, s.To.Format(time.RFC3339))
}

// findSilence sets Summary.Silence if the rows between two times are nearly all long gaps.
func (p *parser) findSilence(first, last int64) error {
	shortest := max(int64(silentGap), silentSteps*min(p.step, latest/silentSteps))
	if last-first < shortest {
		return nil
	}
	var total int64
	var from, to row
	previous := row{at: -1}
	c := p.rows.open()
	for ; c.ok && c.at <= last; c.next() {
		if gap := c.at - previous.at; previous.at >= first && gap >= shortest {
			total += gap
			if gap > to.at-from.at {
				from, to = previous, c.row
			}
		}
		previous = c.row
	}
	if float64(total) > silentShare*float64(last-first) {
		p.summary.Silence = &silence{
			Seconds: time.Duration(total).Seconds(), From: p.clock.time(from.at), To: p.clock.time(to.at),
			FromLine: fmt.Sprint(p.place, " ", from.line), ToLine: fmt.Sprint(p.place, " ", to.line),
		}
		p.note("Most of the trace is silence, as %s.", p.summary.Silence)
	}
	return c.err
}
