package chaos

import "time"

// These are the bounds that docs/quotas.md and docs/control.md state, in requests.

const (
	// fleetError is the part of a limit that a fleet may be out by.
	fleetError = 0.1
	// partitionFactor is what agents that are cut off can multiply a fleet's limit by.
	partitionFactor = 2
)

// exposure is what a limit has been through since it was first used.
type exposure struct {
	// elapsed leaves out quiet spells.
	elapsed time.Duration
	// starts counts the agents that were started.
	starts int
	// partitioned is whether etcd, a controller or the way to them may have been broken.
	partitioned        bool
	outages, failovers int // of Redis
}

func (e *exposure) add(more exposure) {
	e.elapsed += more.elapsed
	e.starts += more.starts
	e.partitioned = e.partitioned || more.partitioned
	e.outages += more.outages
	e.failovers += more.failovers
}

const dailyRate = float64(dailyLimit) / (24 * 60 * 60)

// redisBound also names the case that applies.
func (e exposure) redisBound() (most float64, when string) {
	limit, everyAgent := dailyLimit+dailyRate*e.elapsed.Seconds(), float64(agents+e.starts)
	if e.outages+e.failovers == 0 {
		return limit + dailyLimit/10 + 2*dailyRate + 2*everyAgent, "with no outage"
	}
	// A failover may forget all that was spent.
	return limit + dailyLimit*float64(e.outages+e.failovers) + everyAgent, "through outages"
}

func (e exposure) dailyBound() (most float64, when string) {
	return e.fleetBound(dailyLimit + dailyRate*e.elapsed.Seconds())
}

// quickBound gives each new agent its share of the burst, as such a limit shares only its rate.
func (e exposure) quickBound() (most float64, when string) {
	return e.fleetBound(quickRate * (e.elapsed.Seconds() + 1 + float64(e.starts)/agents))
}

func (e exposure) fleetBound(limit float64) (most float64, when string) {
	if e.partitioned {
		return partitionFactor * limit, "through partitions"
	}
	return (1 + fleetError) * limit, "with no partition"
}
