// Package soak runs a fleet whose keys, policies and agents keep changing, and checks that nothing
// piles up. It also measures how fast etcd grows. docs/reliability.md has the results.
//
// Ten agents see 200 new keys a second. Each second one of ten policies is replaced, and one of five agents;
// the other five stay. The median of the run's last sixth may exceed that of its fourth by 5% and 0.25 MiB of
// live heap, and by 10% and 10 goroutines. `make test` runs 15 s, and judges only goroutines.
//
// For growth, real agents use 1,000 policies, of which one is busy and half of the rest are quotas. Every write
// is replayed to find its size. The test fails at 10 MB an hour, or at a write for a quiet policy.
package soak
