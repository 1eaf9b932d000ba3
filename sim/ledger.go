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

// Owe is never called, since this ledger always answers.
func (*redis) Owe(ledger.Account, ledger.Debt) bool { return true }

func (l *redis) Standing() ledger.Standing { return ledger.Standing{Members: l.w.serving} }
