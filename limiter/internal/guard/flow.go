package guard

import "time"

const (
	// In a steady state, as many requests leave during one's stay as it found in flight. flowSlack allows for
	// chance, which nearer 1 would bias throughput down. At 2, an event loop answers late as a surge begins.
	flowSlack = 1.5
	// A period, in targets, outlasts the start of a surge, and is soon over for requests that hang.
	flowPeriod = 0.5
)

// flow tells how many of the requests in flight may have delayed one that has been answered.
type flow struct {
	departures uint32 // wraps around
	// The fewest in flight, in this period and in the one before.
	fewest, fewestBefore int
	periodStart          time.Duration
}

// enter takes the number that a request found in flight, which is the fewest since the last one came.
func (f *flow) enter(found int, target float64, now time.Duration) {
	period := duration(flowPeriod * target)
	switch elapsed := now - f.periodStart; {
	case elapsed < period:
		f.fewest = min(f.fewest, found)
	case elapsed < 2*period:
		f.fewest, f.fewestBefore, f.periodStart = found, min(f.fewest, found), now
	default:
		f.fewest, f.fewestBefore, f.periodStart = found, found, now
	}
}

// explained is the largest crowd that a latency can be put down to: those that left meanwhile, and those that
// have stood for a period. The latter may hang, or have lost their ends, and the cap must grow to make up for them.
func (f *flow) explained(p Place) float64 {
	return flowSlack*float64(f.departures-p.departures) + float64(min(f.fewest, f.fewestBefore))
}
