// Package sim runs the shipped limiter, law and fleet shares against a modelled service, as
// discrete events on virtual time. Latency is never replayed: it results from what is admitted.
//
// [Run] takes a [Scenario], which says what the service and its load are, and a [Law], which limits
// that load. It gives a [Result]. [Flyball] is the Law that ships: it drives the same two steps of
// package adaptive as the controller and the agent do, and models only what lies between them, which
// is etcd (fleet.go), Prometheus (prometheus.go) and Redis (ledger.go). Any other Law sees the run
// through [World] and [Request].
//
// One seed gives the same Result, and gives every Law the same arrivals and service times. (The
// exception is a policy with more active keys than its max_keys: the limiter hashes keys under a
// random seed, which then decides which are forgotten.) Memory does not grow with a run's length.
//
// # Scoring
//
// Every Law is scored alike, against the objectives in the Scenario's policy.
//
// Goodput is the answers that came within the deadline, which is the p99 target unless the
// Scenario sets another. With a backlog it is the jobs that finished within theirs.
// Lost goodput is the share of Clairvoyant's that a law did not achieve.
//
// A second is over an objective when
//   - more than 1% of its answers took longer than the p99 target or failed (if it has fewer than
//     100 answers, the last 100 are judged, unless the service is idle), or
//   - the instances' mean CPU over the last 10 s, or the backlog, is more than 5% over its target.
//
// Time spent waiting for a slow client is left out of every latency that is judged.
// Each of several Endpoints is scored apart, on its own policy's objectives.
// While a dependency puts the p99 target out of reach, answers are held to the deadline instead,
// if the Scenario sets a longer one.
// A queue objective is passed to the law but not scored.
package sim
