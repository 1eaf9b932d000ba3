// Package adaptive is the control law: readings, load and time go in, and a Decision comes out.
// It does no I/O, reads no clock and starts no goroutine, so the simulator runs what ships.
//
// A [Law] runs in the controller, one for each policy. At every tick each signal proposes a rate,
// and the lowest wins:
//
//	missing or stale   hold; after Grace, ease to the policy's rate
//	p99 with a guard   trim the guard's budget; keep the rate just above what the service can use
//	any other signal   once it has seen the last change, take a Newton step towards its target
//
// A rate is raised only while it holds demand back, and is cut from what is really admitted.
// A [Member] runs in each agent, and turns the published setting into that agent's share.
// docs/control.md gives the reasoning.
package adaptive
