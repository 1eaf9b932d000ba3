// Package ledger is the contract between a limiter and a store of allowances that a whole fleet
// draws on. Package redisstore is such a store, and the simulator has a model of one.
//
// The limiter asks the Ledger to Take each charge. When the Ledger cannot answer, the policy's
// Fallback decides, and the limiter tells the Ledger what it Owes for the requests so admitted.
package ledger
