// Package chaos breaks a whole installation at random, and checks that requests never notice and
// that it always recovers. docs/reliability.md has the results.
//
// Two sites have two controllers and three etcd members: the installed etcd, or the release that the controller
// embeds. After `make conda`, a third has the Helm chart's three controllers. Each has Prometheus, Redis with a
// replica and a Sentinel, and ten agents that ask each policy 20 times a second. `make test` makes 30 faults, and
// `make chaos` 500, in a quarter of an hour. The seed fixes the faults, but not their timing.
//
// # Faults
//
// Of every eight rounds, one replaces each agent while Redis is slow, one is a quiet spell, two break the leader,
// and four hold up to 11 faults for up to 6 s. Each round then heals, edits the policy file and awaits convergence.
//
// Servers are killed or frozen. Controllers and agents are also disconnected, or silently cut off. The way to Redis
// is cut, delayed or stalled. etcd is compacted, filled, restored, emptied or given garbage; on the chart's site,
// controllers lose their disks in place of filling and restoring. Freezing stands in for a partition within etcd.
//
// # Checks
//
//   - Policies that are offered far less than their rates refuse nothing, and no call takes 250 ms.
//   - Flooded fleet limits admit at most 10% over, or twice their rate in a round that can cut agents off.
//     In other rounds 500/d admits at least 90%. A limit in Redis keeps to the manual's bound.
//   - The shares add up to at most 2, and no agent has half a setting, or one out of bounds.
//   - etcd's whole history has no write without a leader, and no term with two writers.
//   - A standby takes over within 5 s, or 10 s if an etcd member is lost with the leader.
//   - Stopped load shows within 10 s, and is not taken for an outage.
//   - Everything converges within 10 s of a server's return.
//
// A control loop that touches no limiter measures the time that the machine itself loses. Checks allow for that
// time, and the reported figures include it.
package chaos
