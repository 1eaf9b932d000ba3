package wire

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/flyball/flyball/internal/strictyaml"
)

// A Receipt lists up to MaxRefusedKeys keys for each of up to MaxRefusedPolicies policies.
const (
	MaxRefusedKeys     = 5
	MaxRefusedPolicies = 100
	maxMaskBytes       = 64
	mostShown          = 8 // characters of a key, in its mask
)

// Receipt is what one agent tells operators. It is stored apart from the Report, because a new
// Report changes the Census.
type Receipt struct {
	// Revision is etcd's when the agent last applied a change to a policy or an override.
	// A limit that the controller moves is not such a change.
	Revision int64 `json:"revision"`
	// Digest identifies the policies and overrides that the agent holds.
	Digest uint64 `json:"digest,string"`
	// Refused has the most refused keys, by policy name.
	Refused map[string][]RefusedKey `json:"refused,omitempty"`
	// ReadsLimits is false for an agent from before version 2, which needs each limit in a whole Setting.
	ReadsLimits bool `json:"reads_limits,omitzero"`
	// RedisDown means that the agent has a Redis, which is not answering it.
	RedisDown bool `json:"redis_down,omitzero"`
	// PublicKey is for sealing a Question to this agent, and Answers has its answer to each, by name.
	PublicKey []byte               `json:"public_key,omitzero"`
	Answers   map[string][]Finding `json:"answers,omitempty"`
}

// RefusedKey is a key as MaskKey shows it, and an estimate of its refusals a second.
type RefusedKey struct {
	Key  string  `json:"key"`
	Rate float64 `json:"rate"`
}

func (r Receipt) format() format {
	return format{name: "receipt", newest: 2, needs2: r.ReadsLimits || r.RedisDown || r.PublicKey != nil || len(r.Answers) > 0}
}

func (r Receipt) validate() error {
	if len(r.Refused) > MaxRefusedPolicies {
		return fmt.Errorf("refused: has %d entries; the most is %d", len(r.Refused), MaxRefusedPolicies)
	}
	for _, findings := range r.Answers {
		if len(r.Answers) > MaxQuestions || len(findings) > MaxFindings {
			return fmt.Errorf("answers: the most is %d, of %d findings each", MaxQuestions, MaxFindings)
		}
	}
	for name, keys := range r.Refused {
		for i, k := range keys {
			if i >= MaxRefusedKeys || len(k.Key) > maxMaskBytes || k.Rate < 0 || k.Rate > maxLoad {
				return fmt.Errorf("refused[%s][%d]: is out of range", strictyaml.Quote(name), i)
			}
		}
	}
	return nil
}

// MaskKey gives enough of a key for someone who knows it to recognise it: an address's network, or
// a quarter of any other key, up to eight characters. It adds no hash, which would give away a short key.
func MaskKey(key string) string {
	host, _, _ := strings.Cut(key, "/")
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = addr.Unmap()
		if addr.Is4() {
			b := addr.As4()
			return fmt.Sprintf("%d.%d.%d.*", b[0], b[1], b[2])
		}
		b := addr.As16()
		return fmt.Sprintf("%x:%x:*", uint16(b[0])<<8|uint16(b[1]), uint16(b[2])<<8|uint16(b[3]))
	}
	runes := []rune(key)
	shown := min(mostShown, len(runes)/4)
	masked := string(runes[:shown/2]) + "***" + string(runes[len(runes)-(shown+1)/2:])
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, masked)
}

// IsMask reports whether text looks like what MaskKey makes of a key that is not an address.
func IsMask(text string) bool {
	before, after, found := strings.Cut(text, "***")
	return found && utf8.RuneCountInString(before+after) <= mostShown
}

// Seen outlasts an agent's other records unless the agent is closed, and so shows that it was lost.
type Seen struct {
	Connected time.Time `json:"connected"`
}

func (Seen) format() format { return format{name: "mark", newest: 1, lenient: true} }
