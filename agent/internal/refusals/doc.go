// Package refusals keeps what operators need to know of single refusals, at a cost that a flood cannot
// raise: [Recent] remembers each key's latest, and a [Log] writes a sample of them. Neither holds a key.
package refusals
