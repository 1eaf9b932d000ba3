// Package scenario reads scenario files: a service, its load, a policy, and what a run must achieve.
// docs/simulator.md describes each field.
//
// A file is decoded strictly into types that mirror its YAML (document.go), which are then turned
// into a [sim.Scenario]. The two are kept apart so that the file's format can stay fixed while the
// simulator's model changes. After a run, [File.Check] judges its result by the file's assertions.
package scenario
