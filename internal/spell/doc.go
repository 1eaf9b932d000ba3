// Package spell gives one key to all the spellings of a value that a server would take for the same
// thing. Otherwise a client could have an allowance for each spelling, and escape a block.
package spell
