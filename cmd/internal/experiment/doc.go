// Package experiment turns a few policies into a scenario that compares them. `sim run` and the
// controller's simulate tool share it, so that both model the same service and say the same about it.
//
// A caller lists the Candidates, and calls ChooseObjectives so that every run is scored alike. With
// no scenario file, Model then makes up a service and a load to suit the policies. It fits the service to a
// log that has latencies (fit.go). Each guess is recorded in Notes, with the flag that would replace it.
package experiment
