package policy

import (
	"net/netip"
	"strings"

	"github.com/flyball/flyball/internal/spell"
)

// Spell turns a value from this source into its key. Spellings that a server would take for the
// same thing, such as /Login and /login/, give one key.
func (s Source) Spell(value string) string {
	switch s.Kind {
	case FromIP:
		if addr, err := netip.ParseAddr(value); err == nil {
			return spell.IP(addr)
		}
	case FromPath:
		return spell.Path(value)
	case FromBearer:
		return spell.Bearer(value)
	case FromHeader:
		value = strings.TrimSpace(value)
		if strings.EqualFold(s.Name, "Authorization") || strings.EqualFold(s.Name, "Proxy-Authorization") {
			return spell.Credentials(value)
		}
		if strings.EqualFold(s.Name, "Host") {
			return spell.Host(value)
		}
	}
	return value
}

// KeyOf is the key of the requests that one of the policy's exceptions applies to.
func (p *Policy) KeyOf(e Exception) string {
	key, _ := p.exceptionKey(e.Key)
	return p.Key.Spell(key)
}

// exceptionKey reads an exception's address or network. It is not ok if no request could match.
func (p *Policy) exceptionKey(written string) (key string, ok bool) {
	if p.Key.Kind != FromIP {
		return written, true
	}
	if addr, err := netip.ParseAddr(written); err == nil {
		return spell.IP(addr), true
	}
	network, err := netip.ParsePrefix(written)
	if err == nil && (network.IsSingleIP() || network.Bits() == spell.IPv6Bits) {
		return spell.IP(network.Addr()), true
	}
	return written, false
}
