// Package text writes numbers, rates, shares, counts and durations for people, so that a decision's
// sentence, the console, the commands and the simulator's report all write a figure the same way.
//
// Measured values get three significant digits, which is more than any of them is good for.
// The package imports only the standard library, so that every layer may use it.
package text
