package sim

import (
	"math"
	"time"
)

// never is later than any event.
const never = time.Duration(math.MaxInt64)

// agenda is a binary min-heap by time. container/heap would allocate for each entry.
type agenda[T any] []entry[T]

type entry[T any] struct {
	at    time.Duration
	value T
}

func (a *agenda[T]) push(at time.Duration, value T) {
	h := append(*a, entry[T]{})
	i := len(h) - 1
	for ; i > 0 && h[(i-1)/2].at > at; i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i] = entry[T]{at, value}
	*a = h
}

func (a *agenda[T]) pop() T {
	h := *a
	first, last, n := h[0].value, h[len(h)-1], len(h)-1
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		// The sign bit picks the earlier child without a branch, which could not be predicted.
		child += int(uint64(h[child+1].at-h[child].at) >> 63)
		if h[child].at >= last.at {
			break
		}
		h[i], i = h[child], child
	}
	h[i] = last
	*a = h[:n]
	return first
}

// fifo is a first-in, first-out queue on a ring.
type fifo[T any] struct {
	ring       []T // its length is a power of two
	head, size int
}

func (f *fifo[T]) push(value T) {
	if f.size == len(f.ring) {
		grown := make([]T, max(8, 2*f.size))
		copy(grown[copy(grown, f.ring[f.head:]):], f.ring[:f.head])
		f.ring, f.head = grown, 0
	}
	f.ring[(f.head+f.size)&(len(f.ring)-1)] = value
	f.size++
}

func (f *fifo[T]) pop() T {
	value := f.ring[f.head]
	f.head, f.size = (f.head+1)&(len(f.ring)-1), f.size-1
	return value
}

// tournament keeps the earliest of a fixed set of times. The winner is at index 1.
type tournament []entry[int]

func newTournament(n int) tournament {
	t := make(tournament, 2*n)
	for i := range t {
		t[i].at = never
	}
	return t
}

func (t tournament) set(player int, at time.Duration) {
	i := len(t)/2 + player
	if t[i].at == at {
		return
	}
	t[i] = entry[int]{at, player}
	for ; i > 1; i /= 2 {
		left := i &^ 1
		t[i/2] = t[left+int(uint64(t[left+1].at-t[left].at)>>63)]
	}
}
