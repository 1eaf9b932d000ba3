// Package suite compares flyball with its ablations and its rivals: over built-in scenarios,
// random ones, or a trace scaled to overload. Package sim says how a run is scored, and
// docs/comparison.md gives the method.
//
// A Case is a scenario, and a Contender is a law. Compare runs every pair on several seeds, and
// scores each run against a clairvoyant limiter on the same requests. MeasureHarm counts refusals
// where none were needed. Tune searches for each rival's best settings, which tunings.json keeps so
// that the comparison is fair to them. testdata/scorecard.txt holds flyball's own scores, and a
// test fails when a change makes one worse.
package suite
