package spell

import (
	"net/netip"
	"strings"
)

// Network reads a network, or an address as the network that holds it alone.
func Network(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		return netip.ParsePrefix(text)
	}
	addr, err := netip.ParseAddr(text)
	return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), err
}

// NetworkKey is the key that a network's clients share. For one client's, it is the same as IP.
func NetworkKey(network netip.Prefix) string {
	if network.Addr().Is4() && network.IsSingleIP() {
		return network.Addr().String()
	}
	return network.String()
}

// Client is the IPv4 address that an IPv6 one stands for, or else addr.
func Client(addr netip.Addr) netip.Addr { return carriedIPv4(addr.Unmap()) }
