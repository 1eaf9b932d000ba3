package networks

import (
	"net/netip"
	"slices"
	"sort"

	"github.com/flyball/flyball/internal/spell"
)

// Set is some networks, each named by its spell.NetworkKey. It never changes.
type Set struct {
	sorted []network // by first address, and then the widest first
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
	}
	return s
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
	after := sort.Search(len(s.sorted), func(i int) bool { return client.Addr().Less(s.sorted[i].Addr()) })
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
