package adaptive

import (
	"testing"
	"time"
)

func TestAFleetsMonthEndsByTheCalendar(t *testing.T) {
	const count, agents, span = 100, 5, 5 * time.Minute
	f := newFleet(t, "rate: 100/month, zone: America/New_York", agents, 0)
	february := time.Date(2030, time.February, 1, 5, 0, 0, 0, time.UTC)
	f.until(time.Duration(february.UnixNano()) - span)
	for _, month := range []string{"January", "February"} {
		if got := f.offer(3*count, span, f.inTurn); got < count*9/10 || got > count*11/10 {
			t.Errorf("admitted %d in %s, want about %d", got, month, count)
		}
	}
}
