// Package adaptive is all that the controller and the agents decide, as two steps. Each takes the time
// and its inputs, and returns what to do. Neither does I/O, reads a clock or starts a goroutine, so
// the simulator runs what ships. docs/control.md is the operator's view.
//
// # The two steps
//
// A policy has one [Controller], in the leader, and one [Agent] in each agent that uses it:
//
//	every MeasureEvery   Agent.Step measures the limiter, and may ask for its Report to be stored
//	once etcd has it     Agent.Stored
//	every Tick           Controller.Step takes the reports and the readings, and gives a Decision
//	on any news          Agent.Follow turns that Decision's setting into the limiter's parameters
//
// The controller's step takes a census of the reports (books.go), and then runs the law (law.go).
// The agent's measures load (meter.go), and works out its share of the rate from the census (share.go).
//
// # Sharing a limit
//
// A setting has the fleet's rate and a census: how many agents there are, their total demand, and the
// revision of the last report counted. From its own report at that revision each agent works out its
// share, so the shares add up to one and the setting's size does not grow with the fleet.
//
// A slow limit, such as 100 an hour, gives too few requests to measure demand by. It is a quota
// (quota.go): each agent claims what it has admitted (account.go), the census sums the claims, and
// agents share what is left.
//
// Half of any rate that nobody uses is split evenly. An agent whose guard refuses asks only for what
// it could use, so that a slow instance takes no rate from the others. A new agent has an even share
// until it is counted. Shares of a cap on concurrency are rounded down.
//
// Claims are made in lumps that add up to 5% of the limit, so killing every agent gives that much back;
// one that is closed waits up to 2 s for its last to be counted. A new leader goes on from the published
// total. A small burst cannot be divided, so the fleet's is raised a little for each agent. With no
// controller each agent goes on with its own share, and under a pin they share only the pinned rate.
// `go test ./adaptive -run AFleetAdmits -whole-range` holds a model fleet to the manual's bounds,
// from 5/m to 100,000/d and on up to 100 agents.
//
// An agent that is cut off keeps only its share of what other missing agents left over, so overlapping
// partitions admit at most twice the rate. The price is that it may keep next to none. A killed agent
// looks the same, and counts as missing until it is replaced, or for ten minutes. A new leader does not
// know which missing agent held what, and frees an even part for each that comes back.
//
// # What the law can know
//
// The law has one lever, the rate, and wants each signal at or under its target. Three facts shape it.
//
// A signal answers to what was admitted, not to the limit. So the law keeps a history of the admitted
// rate, and takes each step from the rate behind the reading. That is why a policy needs no rate to
// start from: having none is a limit of infinity, which a first cut replaces like any other.
//
// Readings are late, by a scrape and a window. A step taken before a reading has seen the last one
// would repeat it, so a signal waits to settle.
//
// A rate that holds nothing back cannot be judged. So it rises only while it does, and one that the
// policy does not state is lifted once it has long been idle.
//
// # One strategy for each signal
//
// At every tick each signal proposes a rate, and the lowest wins. How it proposes depends on what is
// known of the way it answers to load.
//
// CPU is in proportion to the admitted rate, so the rate to ask for is
//
//	admitted x aim / reading
//
// Of a queue or a query, all that is known is that it rises with load. It may be a level, which rests
// when the rate does, or a backlog, which keeps climbing. Its trend makes the two alike, and then one
// step of Newton's method serves both:
//
//	ahead = reading + slope x horizon
//	rate  = admitted + (aim - ahead) / gain
//
// The gain is how far ahead moved for the last change of rate; until there has been one, the signal
// is taken to be in proportion. Latency has no gain to learn until the service is full, so the law
// also remembers the edge, the rate at which the signal last climbed, and raises slowly near it.
// For these signals and for CPU, an episode of cuts that moves nothing is given up. A signal that keeps
// growing, like the backlog of dead consumers, stays throttled.
//
// The built-in p99 has a guard in each agent, which acts long before a reading can. So the law trims
// the guards' budget, and raises a rate that refuses what they would admit. It cuts only to rescue
// them: when the budget is spent, they have been refusing for two windows, and the policy's own
// demand has grown since p99 was last met. If demand has not grown, or p99 is missed even with no
// overload, something else made the service slow, and a cut would punish the victim. A shared
// dependency that loses capacity under steady demand looks the same, and is not rescued. A rescue ends
// once its rate has held nothing back for a window, or if p99 is still missed at half the load.
//
// # Missing readings
//
// A missing reading is not a healthy one. It stops raises, except where guards are known to be at
// work, and after [Grace] the limit eases back to where the policy starts.
package adaptive
