// Package shared is a limiter's side of the allowances that it shares with a fleet through a Ledger.
//
// The Ledger may be a round trip away, so a charge takes three steps: Pose a Question under the
// limiter's lock, Ask it with no lock held, and Conclude under the lock again.
//
// The limiter's own allowances follow the Ledger's verdicts. So when the Ledger cannot answer, or the
// policy's scope changes, the limiter goes on from what the whole fleet has used. What its fallback
// admits meanwhile it owes to the Ledger.
package shared
