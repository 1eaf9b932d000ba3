// Package recent remembers what has lately been seen, in bounded memory.
//
// It keeps hashes in two generations. When the newer is full the older is emptied, and they change places.
package recent

import (
	"hash/maphash"
	"sync"
)

// generation is how many later values a value outlasts, at least. That is seconds of an agent's busiest traffic.
const generation = 100_000

// Set holds the values that were last added. It is safe for concurrent use.
type Set[T comparable] struct {
	seed maphash.Seed

	mu           sync.Mutex
	newer, older map[uint64]struct{}
}

// NewSet returns an empty Set.
func NewSet[T comparable]() *Set[T] {
	return &Set[T]{seed: maphash.MakeSeed(), newer: map[uint64]struct{}{}, older: map[uint64]struct{}{}}
}

// Has reports whether a value has been added, and not yet forgotten.
func (s *Set[T]) Has(value T) bool {
	hash := maphash.Comparable(s.seed, value)
	s.mu.Lock()
	defer s.mu.Unlock()
	_, newer := s.newer[hash]
	_, older := s.older[hash]
	return newer || older
}

// Add remembers a value.
func (s *Set[T]) Add(value T) {
	hash := maphash.Comparable(s.seed, value)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.newer) >= generation {
		clear(s.older)
		s.newer, s.older = s.older, s.newer
	}
	s.newer[hash] = struct{}{}
}
