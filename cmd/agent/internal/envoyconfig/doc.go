// Package envoyconfig reads the YAML of envoyproxy/ratelimit, and finds the rule for a descriptor.
// It counts nothing: package rls gives each rule to a flyball policy.
//
// Source.Load builds a tree for each domain, with a node for each key and value. Domain.Match walks
// it one entry at a time. It prefers an exact value, then the first wildcard that fits, then a node
// with no value.
package envoyconfig
