// Package rate is the arithmetic of the four rate algorithms. The limiter and the Redis store both
// use it, so that they give the same verdicts.
//
// A Rule is what an operator asks for, and a Meter is a Rule made ready for use. An Allowance is the
// 16 bytes of state that a Meter keeps for one key. It records what is used, not what is left, and
// is brought up to date only when it is next looked at, so an idle key costs no work.
//
// Windows are aligned to time zero, but for a calendar's months and days, which take it as the Unix epoch.
//
// Nothing here locks or reads a clock. For one Allowance, time must never go backwards.
//
// A new algorithm is a constant in rule.go and a kind in meter.go. To work with `scope: redis` it
// also needs a case in the Redis store's script.
package rate
