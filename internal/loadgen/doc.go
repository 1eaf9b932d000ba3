// Package loadgen is a small service with a known capacity, and an open-loop load to put on it.
// The demo and the live tests share it.
//
// A Pool is one instance's work, and a Server puts a handler and its metrics on a loopback port.
// The caller puts a limiter between the two. A Scenario says how many instances there are and what
// happens to them, a Fleet plays it, and a Load sends the requests and records what clients saw.
package loadgen
