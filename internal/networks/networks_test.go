package networks

import (
	"math/rand/v2"
	"net/netip"
	"testing"
)

func TestFindAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	prefix := func() netip.Prefix {
		b := [16]byte{0x40 + byte(random.IntN(4)), byte(random.IntN(256))}
		addr, bits := netip.AddrFrom16(b), random.IntN(18)
		switch random.IntN(3) {
		case 0:
			addr = netip.AddrFrom4([4]byte(b[:]))
		case 1: // these differ only past their leads
			addr, bits = netip.AddrFrom16([16]byte{0: 0x40, 8: b[0], 9: b[1]}), 64+bits
		}
		return netip.PrefixFrom(addr, bits).Masked()
	}
	for range 300 {
		all := make([]netip.Prefix, random.IntN(40))
		for i := range all {
			all[i] = prefix()
		}
		set := New(all)
		for range 50 {
			client, want, bits := prefix(), "", -1
			for _, p := range all {
				if p.Contains(client.Addr()) && p.Bits() <= client.Bits() && p.Bits() > bits {
					want, bits = p.String(), p.Bits()
				}
			}
			if got, _ := set.Find(client); got != want {
				t.Fatalf("%v among %v: got %q, want %q", client, all, got, want)
			}
		}
	}
}
