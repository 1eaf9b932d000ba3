package rate

import (
	"cmp"
	"sync/atomic"
	"time"
)

const (
	// Day is from one midnight to the next, as the Window of a Rule with a Zone.
	Day = 24 * time.Hour
	// Month is one calendar month, as the Window of a fixed window. It is their mean length, so
	// that a monthly count can be compared with any other rate.
	Month = 2_629_746 * time.Second
)

// calendar divides Unix time into a zone's months or days. It is safe for concurrent use.
type calendar struct {
	zone    *time.Location
	monthly bool
	latest  atomic.Pointer[period] // asking the zone would cost more than the rest of a decision
}

// period is one month or day.
type period struct {
	number              uint32
	start, end, nextEnd time.Duration
}

func newCalendar(r *Rule) *calendar {
	c := &calendar{zone: cmp.Or(r.Zone, time.UTC), monthly: r.Window == Month}
	c.latest.Store(&period{})
	return c
}

// at returns the period that holds a time.
func (c *calendar) at(t time.Duration) *period {
	if p := c.latest.Load(); p.start <= t && t < p.end {
		return p
	}
	return c.find(t)
}

func (c *calendar) find(t time.Duration) *period {
	// reach is longer than any period, in seconds.
	const reach = 32 * 24 * 60 * 60
	second := int64(t / time.Second)
	number := c.number(second)
	start := c.firstAfter(number-1, second-reach, second)
	end := c.firstAfter(number, second, second+reach)
	nextEnd := c.firstAfter(c.number(end), end, end+reach)
	p := &period{uint32(number), time.Duration(start) * time.Second, time.Duration(end) * time.Second, time.Duration(nextEnd) * time.Second}
	c.latest.Store(p)
	return p
}

// firstAfter is the first second, between two, that is in a period later than one.
// It searches because time.Date is ambiguous where the clocks change at midnight.
func (c *calendar) firstAfter(number, from, to int64) int64 {
	for from < to {
		if middle := from + (to-from)/2; c.number(middle) > number {
			to = middle
		} else {
			from = middle + 1
		}
	}
	return from
}

// number counts the months or days on the zone's clocks.
func (c *calendar) number(second int64) int64 {
	year, month, day := time.Unix(second, 0).In(c.zone).Date()
	if c.monthly {
		return int64(year)*12 + int64(month)
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / int64(Day/time.Second)
}

func (c *calendar) equal(other *calendar) bool {
	return c == other || c != nil && other != nil && c.zone == other.zone
}

// Ends gives two successive ends of a calendar's windows, the first of them the nearest to now.
// With those, a clock that is out by days can still tell when its own window ends.
func (m *Meter) Ends(now time.Duration) (nearest, next time.Duration) {
	p := m.calendar.at(now)
	if now-p.start < p.end-now {
		return p.start, p.end
	}
	return p.end, p.nextEnd
}
