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
	if network, ok := p.NetworkOf(e); ok {
		return spell.NetworkKey(network)
	}
	return p.Key.Spell(e.Key)
}
