// Package limiter decides whether to admit a request under one policy. Services use package agent,
// which supplies the clock, keeps the Params current, and has a name for everything that they meet.
//
// It reads no clock and starts no goroutine. Every call takes the time, as a non-negative Duration
// since any fixed origin (windows are aligned to that origin), so the simulator runs exactly the
// code that ships. Time that goes backwards counts as standing still.
//
// # One decision
//
// Allow, AllowKey, Check, Peek, Acquire, Decide and Poll all go through decide.go, which puts these
// questions in order, each to a package that knows nothing of the others' state:
//
//  1. Where does the request stand among the others? (internal/rank)
//  2. Would it overtake one that is waiting? (internal/queue)
//  3. Is there a slot, under the fixed cap and the adaptive one? (internal/guard; only Acquire needs one)
//     And has its key a place left? (internal/places, which may ask a Ledger)
//  4. Does the rate allow it? (the module's internal/rate, on an allowance from internal/keys;
//     or a Ledger, through internal/shared)
//  5. If it is refused, may it wait? (internal/queue)
//
// Slots come before the rate so that a request which is refused a slot is not charged.
//
// Two shortcuts stand in front, for a request that costs 1 and cannot wait. Package internal/batch
// repeats a recent decision without the lock. Where only the rate is in question, Allow and AllowKey
// charge it without explaining the verdict.
//
// # Locks
//
// A decision holds one lock from start to end: the Limiter's, or only its key's if nothing but that
// key's rate is in question. A Ledger cannot be asked under a lock, so a decision that needs one stops
// before it has taken anything, and is made again with the answer in hand. If the slot has gone by
// then, the charge is given back.
package limiter
