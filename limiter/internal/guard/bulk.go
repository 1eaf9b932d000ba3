package guard

const (
	// A request counts as between lightest and heaviest usual ones. However short its prompt it takes a
	// turn, and a size that a client made up must not shut out the others.
	lightest, heaviest = 0.125, 16
	// sizeMemory requests are averaged for the usual size, enough to hold a few of the longest.
	sizeMemory = 500
	// bulkUnit is one usual request. Whole numbers keep the sum exact.
	bulkUnit = 1024
)

// Bulk is how much more work than usual a request is, or less if negative. Zero is usual, or unknown.
type Bulk int16

// Weigh compares the size of a prompt, in any unit, with those before it.
func (g *Guard) Weigh(size float64) Bulk {
	usual := &g.batch.size
	if usual.weight > 0 {
		size = min(size, heaviest*usual.value)
	}
	usual.blend(size, 1, sizeMemory)
	return Bulk(bulkUnit * (max(size/usual.value, lightest) - 1))
}

// Carry adds the Bulk of a request that is in flight. Its negative takes it off again.
func (g *Guard) Carry(b Bulk) { g.bulk += int(b) }

// load restates a count of the requests in line in requests of the usual size.
// Those that have left the line unseen are taken to have their even share of the bulk.
func (g *Guard) load(count int) float64 {
	if g.bulk == 0 {
		return float64(count)
	}
	return float64(count) + float64(g.bulk*g.waiting())/float64(bulkUnit*max(g.inFlight, 1))
}
