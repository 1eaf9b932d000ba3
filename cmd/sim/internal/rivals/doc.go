// Package rivals re-implements other projects' limiters as sim.Laws, from their rules as
// mathematics. They are not those projects' code, and details may differ.
//
// Each runs at its defaults or under a Tuning. A Tuning's latencies and limits are relative to the
// scenario, as though someone who knew each service's target and starting capacity had set them.
//
// Most rivals are a gate: a cap on requests in flight for one instance, moved by the latency of each
// finished request. A new rival is a file with its gate and its knobs, and an entry in All.
//
// A tuned concurrency limit may have a floor even where the project offers none. Where a project has no default:
//
//   - static-rate has a burst of one second, and static-concurrency twice what keeps an instance busy.
//   - Netflix's laws count a request as dropped if it failed or its client gave up.
//   - envoy-fixed takes the service's mean latency with no queue as its minRTT.
//   - Sentinel and Kratos trigger at the scenario's CPU objective, or else 80%; a pool's CPU is the share of
//     its workers that are busy. Tuned Sentinel has its concurrency rule too.
//   - Aperture's AIMD uses the latency blueprint. AIAD, and both when tuned, read the scenario's own signals.
package rivals
