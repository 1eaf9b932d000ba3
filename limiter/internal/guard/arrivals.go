package guard

import "time"

// arrivals counts the admissions of the last moments. While no more are in flight than were admitted
// since some time, the service has finished as many as came before it: it is not that far behind.
// Unlike the age of the oldest request, that is not misled by a few slow ones.
type arrivals struct {
	count    int
	marks    [8]mark // newest first
	nextMark time.Duration
}

type mark struct {
	at    time.Duration
	count int
}

// mark notes the count, often enough for the marks to reach back over span.
func (a *arrivals) mark(now, span time.Duration) {
	copy(a.marks[1:], a.marks[:])
	a.marks[0] = mark{now, a.count}
	a.nextMark = now + span/time.Duration(len(a.marks)-2)
}

// since may leave out the admissions between then and the first mark after it.
func (a *arrivals) since(then time.Duration) int {
	before := a.count
	for _, m := range a.marks {
		if m.at < then {
			break
		}
		before = m.count
	}
	return a.count - before
}
