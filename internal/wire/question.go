package wire

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/flyball/flyball/internal/spell"
	"github.com/flyball/flyball/policy"
)

// An agent answers up to MaxQuestions at once, each with up to MaxFindings, which keeps its Receipt small.
const (
	MaxQuestions = 8
	MaxFindings  = 20
)

// Question asks agents how one key stands. Each answers in its Receipt for as long as the Question is stored.
type Question struct {
	// Policy is empty to ask about every policy that has counted or refused the key.
	Policy string `json:"policy,omitzero"`
	// Plan, if set, replaces the one on which the key was last charged.
	Plan string `json:"plan,omitzero"`
	// Sealed holds the key for each agent that is asked, by its ID, encrypted with its Receipt's PublicKey.
	Sealed map[string][]byte `json:"sealed"`
}

func (Question) format() format { return format{name: "question", newest: 1, lenient: true} }

// Finding is how a key stands under one policy, as one agent sees it. Under a policy with no key, all keys stand alike.
type Finding struct {
	Policy string `json:"policy"`
	// Allowance is nil if no rate applies to the key, or if RedisDown.
	Allowance *Allowance `json:"allowance,omitzero"`
	RedisDown bool       `json:"redis_down,omitzero"`
	// Refused is the latest refusal, if the agent remembers one.
	Refused *Refusal `json:"refused,omitzero"`
}

// Allowance is what is used and left of a limit.
type Allowance struct {
	// Plan is empty unless the limit is a plan's.
	Plan      string  `json:"plan,omitzero"`
	Limit     float64 `json:"limit"`
	Used      float64 `json:"used"`
	Remaining float64 `json:"remaining"`
	// Reset is the time until the allowance is whole again.
	Reset float64 `json:"reset_seconds"`
}

// Refusal describes one refused request.
type Refusal struct {
	Reason   string  `json:"reason"`
	Priority string  `json:"priority"`
	Ago      float64 `json:"seconds_ago"`
}

// SpellKey turns what an operator has typed into the key that a policy's requests have.
// Its errors do not quote the key, which may be a secret.
func SpellKey(p *policy.Policy, typed string) (string, error) {
	switch p.Key.Kind {
	case "":
		return "", errors.New(p.Name + " has no key")
	case policy.FromIP:
		addr, err := netip.ParseAddr(strings.TrimSuffix(typed, "/64"))
		if err != nil || addr.Unmap().Is4() && strings.Contains(typed, "/") {
			return "", errors.New(p.Name + " has key: ip, so the key must be one IP address, or an IPv6 /64")
		}
		return spell.IP(addr), nil
	}
	key := p.Key.Spell(typed)
	if key == "" {
		return "", errors.New("no request to " + p.Name + " could have that key")
	}
	return key, nil
}
