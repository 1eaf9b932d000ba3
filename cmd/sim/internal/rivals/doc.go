// Package rivals re-implements other projects' limiters as sim.Laws, from their rules as
// mathematics. They are not those projects' code, and details may differ.
//
// Each runs at its defaults or under a Tuning. A Tuning's latencies and limits are relative to the
// scenario, as though someone who knew each service's target and starting capacity had set them.
//
// Most rivals are a gate: a cap on requests in flight for one instance, moved by the latency of each
// finished request. A new rival is a file with its gate and its knobs, and an entry in All.
package rivals
