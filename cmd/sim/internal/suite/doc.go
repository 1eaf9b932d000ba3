// Package suite compares flyball with its ablations and its rivals: over built-in scenarios,
// random ones, or a trace scaled to overload. Package sim says how a run is scored, and
// docs/comparison.md has the results.
//
// A Case is a scenario, and a Contender is a law. Compare runs every pair on several seeds, and
// scores each run against a clairvoyant limiter on the same requests. MeasureHarm counts refusals
// where none were needed. Tune searches for each rival's best settings, which tunings.json keeps so
// that the comparison is fair to them. testdata/scorecard.txt holds flyball's own scores, and a
// test fails when a change makes one worse.
//
// # Fairness
//
// flyball gets the objectives and its default bounds. With only a p99 it gets no rate, except a twentieth of
// capacity in start-too-low. With a CPU or backlog objective, or no ends, its rate is the starting capacity.
// Rivals are tuned by goodput alone, to a local best; package rivals says what each is given. To tune again:
//
//	go run ./cmd/sim suite --tune > new.json && mv new.json cmd/sim/internal/suite/tunings.json
//
// Means weigh all scenarios equally, and leave out the gateways, where only rate limiters can run. The
// clairvoyant limiter knows the capacity and every queue, but not what one request will cost. Its best run
// that keeps the objectives counts, of up to eight queue depths. It is no proven optimum: a law that passes
// it scores 0.
//
// Services have 1 to 16 instances of 2 to 64 workers, and take from 4 ms to 30 s. A client that gives up does
// not stop the work. Refusals cost nothing, no request waits out of the limiter's sight, there is no network
// delay, instances neither join nor leave, and etcd delivers in 10 ms. Made-up load is Poisson, with no
// priorities or tenants.
//
// In CompareStreams each server starts cold, with a batch of 16 to 512 and a cache of 140,000 to 2 million
// tokens, and gets 50,000 requests. Its target is two to four times its idle p99 to the first token.
package suite
