package guard

import (
	"math"
	"time"
)

const (
	// refusedMemory requests, and as many more as the cap, are behind the share refused, so that a few
	// refusals in one burst are not an overload.
	refusedMemory = 40
	// An overload is over when less than easedLoad of the throughput is offered, for long enough to
	// work off leastBacklog requests and one target's worth. That is about a second at half load,
	// and out of reach of a chance lull in a slight overload.
	easedLoad, leastBacklog = 0.87, 8
	// It is also over after unrefusedFor targets with no refusal, since throughput is understated
	// where latency includes a wait before the guard.
	unrefusedFor = 50

	// busyQueue makes the share of time that a queue runs dry about exp(-busyQueue).
	busyQueue = 3.2
	// Arrivals in bunches need more. While admissions find over idleShare of the service unused,
	// the queue grows by bunchingGain or more each round, to at most exp(mostBunching) times.
	idleShare, bunchingGain, mostBunching = 0.025, 0.15, 3
)

// demand compares what is offered with what the service can finish.
type demand struct {
	// refused is the share of recent requests that the cap refused.
	refused   float64
	refusedAt time.Duration
	// backlog is the queue that a slightly slower service would have with no limit. It is capped,
	// so that it empties soon after the load has fallen.
	backlog   float64
	backlogAt time.Duration
	// bunching is the logarithm of how much more queue the arrivals need than random ones would.
	bunching float64
}

func (d *demand) admit(limit float64) { d.refused = fade(d.refused, refusedMemory+limit) }

func (d *demand) refuse(limit float64, now time.Duration) {
	d.refused += (1 - d.refused) / (refusedMemory + limit)
	d.refusedAt = now
}

func (d *demand) overload(throughput, target float64, now time.Duration) {
	*d = demand{refused: max(d.refused, overloadShare), refusedAt: now, backlog: fullBacklog(throughput, target), backlogAt: now}
}

func fullBacklog(throughput, target float64) float64 { return leastBacklog + throughput*target }

func (d *demand) offer(throughput, target float64) {
	d.backlog = min(d.backlog+1, fullBacklog(throughput, target))
}

func (d *demand) drain(throughput float64, now time.Duration) {
	d.backlog -= easedLoad * throughput * (now - d.backlogAt).Seconds()
	d.backlogAt = now
}

func (d *demand) eased(target float64, now time.Duration) bool {
	return d.backlog <= 0 || (now-d.refusedAt).Seconds() > unrefusedFor*target
}

// queue is how many must wait for the service to be seldom idle, given the spread of its latencies.
func (d *demand) queue(spread float64) float64 {
	logOverload := -math.Log(1 - min(max(d.refused, 0.001), 0.999))
	return math.Exp(d.bunching) * busyQueue * (1 + spread*spread) / 2 / logOverload
}

// learnBunching takes the mean share of the service that a round's requests found unused.
func (d *demand) learnBunching(idle float64) {
	const steepest = 3 // gains, in one round
	d.bunching += bunchingGain * min(idle/idleShare-1, steepest)
	d.bunching = min(max(d.bunching, 0), mostBunching)
}
