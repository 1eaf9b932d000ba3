package networks

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"sort"

	"github.com/flyball/flyball/internal/spell"
)

// Set is some networks, each named by its spell.NetworkKey. It never changes.
type Set struct {
	sorted []network // by first address, and then the widest first
	starts []uint64  // the leadOf each first address. These fit in a cache, and compare in one step.
	names  map[string]bool
}

type network struct {
	netip.Prefix
	name   string
	parent int // the index of the narrowest network around it, or -1
}

// New takes networks that have no bits set after their length.
func New(prefixes []netip.Prefix) *Set {
	s := &Set{names: make(map[string]bool, len(prefixes))}
	for _, p := range slices.SortedFunc(slices.Values(prefixes), netip.Prefix.Compare) {
		n := network{p, spell.NetworkKey(p), s.around(p, len(s.sorted)-1)}
		s.sorted, s.names[n.name] = append(s.sorted, n), true
		s.starts = append(s.starts, leadOf(p.Addr()))
	}
	return s
}

// leadOf is as much of an address as fits in a word. No address has less than one that sorts before it.
func leadOf(addr netip.Addr) uint64 {
	b := addr.As16()
	if addr.Is6() {
		return 1<<63 | binary.BigEndian.Uint64(b[:])>>1
	}
	return uint64(binary.BigEndian.Uint32(b[12:]))
}

// Has reports whether a network has this name.
func (s *Set) Has(name string) bool { return s.names[name] }

// Find names the narrowest network that holds all of client. An IPv6 address that stands for an
// IPv4 client is looked for as that first.
func (s *Set) Find(client netip.Prefix) (name string, ok bool) {
	if carried := spell.Client(client.Addr()); client.IsSingleIP() && carried != client.Addr() {
		name, ok = s.Find(netip.PrefixFrom(carried, carried.BitLen()))
		if ok {
			return name, true
		}
	}
	// Networks nest, so any that holds the client also holds the last one to start at or before it.
	start := leadOf(client.Addr())
	after := sort.Search(len(s.starts), func(i int) bool {
		return start < s.starts[i] || start == s.starts[i] && client.Addr().Less(s.sorted[i].Addr())
	})
	if i := s.around(client, after-1); i >= 0 {
		return s.sorted[i].name, true
	}
	return "", false
}

// around goes outward from network i to the first that holds all of p.
func (s *Set) around(p netip.Prefix, i int) int {
	for i >= 0 && (s.sorted[i].Bits() > p.Bits() || !s.sorted[i].Contains(p.Addr())) {
		i = s.sorted[i].parent
	}
	return i
}
