// Package batch lets a hot token bucket answer without its lock, and admit without reading the clock.
//
// After a decision, some tokens that are known to be in the bucket are set aside as a batch, which
// callers spend with one atomic operation each. They are charged when the lock is next taken, which
// is never before they were spent, so a batch cannot admit too much. Charging late can cost a caller
// that pauses the tokens of one batch, which is at most 1% of the burst.
//
// A refusal is remembered in the same way, until the time at which it said to try again.
package batch
