// Package guard caps the requests in flight under one policy, so that 99% of those admitted meet a
// latency target. It reads no clock and starts no goroutine. docs/control.md is the operator's view.
//
// # The model
//
// A service finishes at most X requests a second, and one that meets no queue takes the baseline, B.
// By Little's law, X*B requests in flight just fill it: that is the knee. With n in flight,
//
//	latency = max(B, n/X)
//
// Under the knee the service has idle time, and over it every further request only waits. The guard
// learns X and B from answers, and sets the cap from them.
//
// X comes from pace, the latency for each request in flight. That is 1/X when there is a queue and
// more when there is none, so it never overstates the service. It is averaged in rounds, which end
// early on a surprise. A request that is passed over delays nobody, as when Node answers the connections
// that it has while new ones wait. So the number in flight counts only as far as departures bear it out.
//
// B comes only from requests that met no queue. A limiter that averages all latencies comes to take a
// long overload for normal.
//
// The model needs the number in flight to be true. So time blocked on a client is neither latency nor
// a place in flight (Leave and Return), and package agent moves the Go scheduler's queue, which a
// handler cannot see, to behind the guard.
//
// # States
//
// Calm. A healthy service has chance bursts, and refusing them gains nothing. So the cap leaves room
// for a queue that takes half the target to serve:
//
//	cap = X*B + X*target/2
//
// The queue is never less than chance adds to the knee. If requests miss the target with no queue,
// refusing cannot meet it, and a latency that the service does meet stands in for it.
//
// X may be far too low after a quiet spell. So until answers show a queue, the guard also admits
// whatever has arrived within one baseline: those requests have not had time to be slow.
//
// Overloaded. When refusals persist, or answers are late behind a queue that does, the long queue
// buys nothing but delay. A queue of length q, under a load of r times X, runs dry for about
// exp(-2*q*ln(r)/v) of the time, where v is 1 plus the square of the spread of B. That gives the
// shortest queue that keeps the service busy:
//
//	busy = X*B*margin + k*v/ln(r)
//
// The share refused gives r, and k grows if arrivals come in bunches that still leave the service idle.
// As r falls to 1 that queue grows without end, so it is bounded by
//
//	most = X * the mean latency at which the slowest requests still fit the budget
//
// which is never taken under the knee. A cap that is too low hides the X that would raise it, so
// while the guard refuses and answers show no queue, it raises X by steps that double. The state ends
// when clearly less is offered than X, or nothing has been refused for long.
//
// A limiter's queue asks again for its first waiter each time that a place comes free, and each asking
// counts as an offer. While that queue stands the guard so sees r = 2 and keeps its own queue short,
// which suits it: the waiters keep the service busy.
//
// Probing. Under overload no request is free of the queue, so when latency rises the guard cannot tell
// fewer workers (cut the cap) from slower ones or a slow dependency (do not). It holds the cap under
// the knee for about two latencies and measures B again. Probes begin at times set by the clock, so
// that agents which share a dependency drain its queue together.
//
// Observing. In shadow mode a refusal has no effect. The guard counts what Calm would refuse, and
// never tightens or probes, since either would teach it that slow is normal.
//
// Only answers teach the guard. So in any state, when requests that hang have long filled the cap,
// it admits one more.
//
// # Neighbours
//
// Policies in one agent may share workers, and then the loosest target takes them all. A guard whose
// requests are late by more than its own load explains, or have stopped finishing, complains to the
// neighbour with the most in flight. That one lowers its cap to just under what the late request
// found, and goes lower while complaints go on. If that does not help, they share nothing, and it
// stops. When complaints end it raises the cap by steps, and lets go once that refuses nothing.
//
// # Streams
//
// A model server reads prompts in turn, and then streams all the answers at once. So the requests that
// queue are those with no first token yet, and the model above is about them alone: a first token takes
// a request out of flight and into the batch. Prompts vary a hundredfold, so one whose size is known
// counts as that many usual ones (Weigh). As the batch grows, prompts are read more slowly, and X follows.
//
// An answer that is not streamed shows no first token. It is taken to have joined the batch once a later
// request has had one or, where such answers are common, once the server has had time to read it.
//
// A server whose batch or cache is full reads no prompt until a stream ends, and then even a queue of one
// may be too long. That shows as stalls: waits at the head of the line that reading cannot explain, and
// slow first tokens with more in flight than the server has been seen to hold. A few of them set a
// ceiling, on the streams and the waiting requests together, at what the server held meanwhile.
// Requests admitted before a cut can lower it only to what the server held. After a rest with no stalls it
// rises by steps that double, until it is cut or is of no use.
//
// # Limits
//
// A wait for the Go scheduler counts twice, since the request stood in the same queue before it was
// admitted. If a long spell of slow answers runs straight into an overload, only probes can lower the
// baseline, which can take sixty of those slow latencies. An endpoint that hangs gives no answers to show
// whether holding its neighbour down helps, so that neighbour is held down once and let out by steps.
// For streams, probes come only at the start or while the target is missed by far.
//
// # Changing it
//
// Each constant names a scenario that needs it, where one does: those in quotes are in package
// the suite, whose scorecard and promises fail when a change makes one worse.
package guard
