package topkeys

import (
	"cmp"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

const (
	// Window is how often to call Turn.
	Window = 10 * time.Second
	// counters are enough to find any key with more than a 64th of the refusals.
	counters = 64
	// After each stage of samples only half as many refusals are looked at, so a flood costs little.
	stage   = 1024
	maxSkip = 1<<20 - 1
	// fewest refusals in a window make a key worth listing.
	fewest = 5
	// linger is the number of windows for which a list outlasts the refusals behind it.
	linger = 3
)

// Sketch counts refusals by the Space-Saving algorithm. The zero value is ready to use.
type Sketch struct {
	// One refusal in skip+1, a power of two, is sampled.
	skip atomic.Uint32

	mu      sync.Mutex
	seed    maphash.Seed
	samples int
	counts  []count
	listed  []count // most refused first
	quiet   int     // windows since a key was worth listing
}

type count struct {
	hash uint64
	mask string
	// Of total, only own is known to be this key's. The rest came with the counter.
	total, own float64
}

// Add notes one refusal. It is safe for concurrent use.
func (s *Sketch) Add(key string) {
	skip := s.skip.Load()
	if key == "" || rand.Uint32()&skip != 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seed == (maphash.Seed{}) {
		s.seed = maphash.MakeSeed()
	}
	c, weight := s.counterLocked(key), float64(skip+1)
	c.total, c.own = c.total+weight, c.own+weight
	if c.mask == "" && c.own >= fewest*float64(s.skip.Load()+1) { // Turn lists no key with less
		c.mask = wire.MaskKey(key)
	}
	s.samples++
	if s.samples%stage == 0 {
		s.skip.Store(min(maxSkip, s.skip.Load()<<1|1))
	}
}

// counterLocked finds a key's counter. A new key takes over the lowest when all are in use.
func (s *Sketch) counterLocked(key string) *count {
	hash, least := maphash.String(s.seed, key), 0
	for i := range s.counts {
		if s.counts[i].hash == hash {
			return &s.counts[i]
		}
		if s.counts[i].total < s.counts[least].total {
			least = i
		}
	}
	if len(s.counts) < counters {
		least, s.counts = len(s.counts), append(s.counts, count{})
	}
	s.counts[least] = count{hash: hash, total: s.counts[least].total}
	return &s.counts[least]
}

// Turn ends a window, and reports whether Top has changed. Steady refusals, however noisy, leave it as it is.
func (s *Sketch) Turn() (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts, weight := s.counts, float64(s.skip.Swap(0)+1)
	s.counts, s.samples = nil, 0
	slices.SortFunc(counts, func(a, b count) int { return cmp.Compare(b.own, a.own) })
	top := counts[:min(len(counts), wire.MaxRefusedKeys)]
	// A key that was sampled once or twice says nothing, whatever its weight.
	for len(top) > 0 && top[len(top)-1].own < fewest*weight {
		top = top[:len(top)-1]
	}
	s.quiet++
	if len(top) > 0 {
		s.quiet = 0
		changed = len(s.listed) == 0 || s.outdatedLocked(counts, top, weight)
	} else {
		changed = len(s.listed) > 0 && s.quiet >= linger
	}
	if changed {
		s.listed = slices.Clone(top)
	}
	return changed
}

// outdatedLocked reports whether a listed key's count has doubled or halved, or a new key should be listed.
func (s *Sketch) outdatedLocked(counts, top []count, weight float64) bool {
	// Sampled counts are noisy, so a difference must also be 4.5 standard deviations.
	exceeds := func(a, b float64) bool { return a > 2*b && a-b > 4.5*math.Sqrt(a*weight) }
	for _, old := range s.listed {
		if now := find(counts, old.hash); exceeds(now.own, old.own) || exceeds(old.own, now.total) {
			return true
		}
	}
	unlisted := 0.0 // the most that a key missing from the list was known to have
	if len(s.listed) == wire.MaxRefusedKeys {
		unlisted = s.listed[len(s.listed)-1].own
	}
	return slices.ContainsFunc(top, func(c count) bool { return find(s.listed, c.hash).own == 0 && exceeds(c.own, unlisted) })
}

func find(counts []count, hash uint64) count {
	if i := slices.IndexFunc(counts, func(c count) bool { return c.hash == hash }); i >= 0 {
		return counts[i]
	}
	return count{}
}

// Top lists the most refused keys, masked.
func (s *Sketch) Top() (top []wire.RefusedKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.listed {
		top = append(top, wire.RefusedKey{Key: c.mask, Rate: c.own / Window.Seconds()})
	}
	return top
}

// Idle reports whether Turn has nothing to do until there is another refusal.
func (s *Sketch) Idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.counts)+len(s.listed) == 0
}
