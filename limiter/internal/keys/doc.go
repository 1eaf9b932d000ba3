// Package keys holds an allowance for each key, in bounded memory.
//
// Keys are kept only as 57-bit hashes under a random seed: that fixes the size of an entry, keeps
// secrets out of memory, and stops a client from choosing keys that collide. The table is split into
// shards, each with its own lock and its own counts of verdicts, so that a decision which concerns
// only one key takes only that key's lock.
//
// A key has one count, and remembers the rule that it was last charged under: that of a plan, say.
// Time is credited at that rule's rate until a request brings another.
//
// A key whose allowance is whole again is the same as one never seen, and may be forgotten. When the
// table is full, a new key replaces a lightly used one, but never one that is being throttled: a flood of
// keys must not free it. If there is no other, new keys share their shard's overflow allowance.
package keys
