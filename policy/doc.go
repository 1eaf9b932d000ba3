// Package policy defines what an operator writes: the policy file, and the [Policy] for each limit
// in it. docs/policies.md describes every field.
//
// [LoadFile] and [Parse] read a file, and report each mistake with its line. A program can instead
// build policies in Go and give them to the agent, which holds them to the same rules with
// [Policy.Validate]. A field that is left at its zero value takes its default.
//
// A Policy is only a description. Its methods answer what follows from it, such as the bounds of
// its rate or the policy in force at some time. They read no clock, and change nothing.
package policy
