package policy

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/flyball/flyball/internal/spell"
)

// NetworkOf gives the addresses that one of the policy's exceptions is for, unless it is for a key of another kind.
func (p *Policy) NetworkOf(e Exception) (network netip.Prefix, ok bool) {
	if e.Network == "" && p.Key.Kind != FromIP {
		return network, false
	}
	network, err := e.network()
	return network, err == nil
}

// ByNetwork reports whether any exception takes more than its key to find.
func (p *Policy) ByNetwork() bool {
	for _, e := range p.Exceptions {
		if network, ok := p.NetworkOf(e); ok && (e.Network != "" || p.KeyOf(e) != spell.IP(network.Addr())) {
			return true
		}
	}
	return false
}

// network reads Network or else Key. A key that is one client stands for all that key: ip counts with it.
func (e Exception) network() (netip.Prefix, error) {
	if e.Network != "" {
		return parseNetwork(e.Network)
	}
	if one, err := spell.Network(e.Key); err == nil && (one.IsSingleIP() || one.Bits() == spell.IPv6Bits) {
		return spell.Network(spell.IP(one.Addr()))
	}
	return parseNetwork(e.Key)
}

func parseNetwork(text string) (netip.Prefix, error) {
	network, err := spell.Network(text)
	switch {
	case err != nil:
		return network, errors.New("must be an IP address, or a network such as 203.0.113.0/24")
	case network.Addr().Is4In6():
		return network, errors.New("must be written as plain IPv4")
	case network != network.Masked(): // a slip in the length would exempt or block many more than was meant
		return network, fmt.Errorf("has bits set after the first %d; write the network's first address, or one address with no length", network.Bits())
	}
	return network, nil
}
