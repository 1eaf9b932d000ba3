package sim

import (
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/limiter"
)

// redis stands in for a Redis that always answers at once. One Limiter keeps the whole fleet's allowances.
type redis struct {
	w          *World
	allowances *limiter.Limiter
	places     map[ledger.KeyHash]int
}

// follow adopts the rules of p.
func (l *redis) follow(p *limiter.Params) (err error) {
	rules := limiter.Params{Rule: p.Rule, MaxKeys: p.MaxKeys, Exceptions: map[string]limiter.Rule{}}
	for key, rule := range p.Exceptions {
		rules.Exceptions[ledgerKey(ledger.HashKey(key))] = rule
	}
	if l.allowances != nil {
		return l.allowances.Swap(rules, l.w.now)
	}
	l.allowances, err = limiter.New(rules, l.w.now)
	return err
}

func ledgerKey(hash ledger.KeyHash) string { return string(hash[:]) }

func (l *redis) Take(a ledger.Account, c rate.Charge) (limiter.Verdict, bool) {
	return l.allowances.Check(limiter.Request{Key: ledgerKey(a.Key), Cost: c.Cost, MaxWait: c.MaxWait}, l.w.now), true
}

func (l *redis) Read(a ledger.Account) (rate.Reading, bool) {
	u, ok := l.allowances.UsageOf(limiter.Request{Key: ledgerKey(a.Key)}, l.w.now)
	return rate.Reading{Used: u.Used, Reset: u.Reset}, ok
}

func (l *redis) Adjust(a ledger.Account, delta float64) bool {
	estimate := max(1, -delta) // Settle takes two costs, and neither may be negative
	l.allowances.Settle(limiter.Request{Key: ledgerKey(a.Key), Cost: estimate}, estimate+delta, l.w.now)
	return true
}

func (l *redis) TakePlace(key ledger.KeyHash, limit int) (taken, ok bool) {
	taken = l.places[key] < limit
	if taken {
		l.AddPlaces(key, 1)
	}
	return taken, true
}

func (l *redis) AddPlaces(key ledger.KeyHash, n int) {
	if l.places == nil {
		l.places = map[ledger.KeyHash]int{}
	}
	l.places[key] += n
	if l.places[key] == 0 {
		delete(l.places, key)
	}
}

// Owe is never called, since this ledger always answers.
func (*redis) Owe(ledger.Account, ledger.Debt) bool { return true }

func (l *redis) Standing() ledger.Standing { return ledger.Standing{Members: l.w.serving} }
