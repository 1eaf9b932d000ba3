package limiter

import (
	"net/netip"
	"strings"

	"github.com/flyball/flyball/internal/spell"
)

// KeyFor is the key to ask about for a request: its own, or the name of the network whose exception it
// comes under. client is the zero Addr if it is not known.
func (p *Params) KeyFor(key string, client netip.Addr) string {
	if p.Networks == nil {
		return key
	}
	return p.networkKey(key, client)
}

func (p *Params) networkKey(key string, client netip.Addr) string {
	var from netip.Prefix
	if client.IsValid() {
		client = netip.AddrFrom16(client.As16()).Unmap() // with no zone
		from = netip.PrefixFrom(client, client.BitLen())
	}
	if _, overridden := p.Overrides.Get(key); overridden {
		return key
	}
	switch rule, special := p.Exceptions[key]; {
	case p.KeysAreAddresses:
		// The key is copied, or the compiler would put every caller's key on the heap.
		// An IPv6 key is a whole /64, so an address within it says more.
		if own, err := spell.Network(strings.Clone(key)); err == nil && !own.Contains(spell.Client(client)) {
			from = own
		}
	case p.Networks.Has(key): // a client must not get a network's exception by sending its name
		key = "\x00" + key
	case special && rule == Rule{}:
		return key // a blocked key stays blocked
	}
	if name, ok := p.Networks.Find(from); ok {
		return name
	}
	return key
}
