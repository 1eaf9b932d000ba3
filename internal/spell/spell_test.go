package spell

import (
	"encoding/binary"
	"net/netip"
	"testing"
)

func TestAnIPv6KeyIsSpeltAsNetipWould(t *testing.T) {
	groups := []uint16{0, 1, 0xa0, 0xffff}
	for choice := range 4 * 4 * 4 * 4 {
		b := [16]byte{15: 1}
		for i := range 4 {
			binary.BigEndian.PutUint16(b[2*i:], groups[choice>>(2*i)%4])
		}
		addr := netip.AddrFrom16(b)
		if got, want := IP(addr), netip.PrefixFrom(addr, IPv6Bits).Masked().String(); got != want {
			t.Errorf("%v: got %q, want %q", addr, got, want)
		}
	}
}
