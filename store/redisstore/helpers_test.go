package redisstore

import (
	"cmp"
	"log/slog"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
)

// open has a long timeout by default, so that a busy machine does not pass for a slow Redis.
func open(t testing.TB, cfg Config) *Store {
	t.Helper()
	cfg.Timeout, cfg.Logger = cmp.Or(cfg.Timeout, 10*time.Second), slog.New(slog.DiscardHandler)
	s, err := New(t.Context(), cfg)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// member is one agent's limiter for a policy with keys.
type member struct {
	*limiter.Limiter
	t      testing.TB
	store  *Store
	ledger *policyLedger
}

func wallClock() time.Duration { return time.Duration(time.Now().UnixNano()) }

func join(t testing.TB, s *Store, policy string, rule limiter.Rule) *member {
	t.Helper()
	return arrive(t, s, policy, rule).settleIn()
}

// arrive makes a newcomer.
func arrive(t testing.TB, s *Store, policy string, rule limiter.Rule) *member {
	t.Helper()
	l, err := limiter.New(limiter.Params{Rule: limiter.Rule{Unlimited: true}}, wallClock())
	testkit.Must(t, err)
	m := &member{Limiter: l, t: t, store: s, ledger: s.Ledger(policy).(*policyLedger)}
	m.change(func(p *limiter.Params) {
		*p = limiter.Params{Rule: rule, MaxKeys: 1000, Shared: &ledger.Sharing{Ledger: m.ledger, Share: 1}}
	})
	return m
}

func (m *member) change(edit func(*limiter.Params)) *member {
	m.t.Helper()
	p := *m.Params()
	if p.Shared != nil {
		p.Shared = new(*p.Shared)
	}
	edit(&p)
	testkit.Must(m.t, m.Swap(p, wallClock()))
	return m
}

// settleIn skips the seconds for which an agent is a newcomer.
func (m *member) settleIn() *member {
	m.ledger.headcount.joined.Store(int64(-countEvery))
	m.ledger.headcount.known.Store(true)
	return m
}

func (m *member) setRule(rule limiter.Rule) { m.change(func(p *limiter.Params) { p.Rule = rule }) }

func (m *member) admitted(key string, tries int) (n int) {
	for range tries {
		if m.AllowKey(key, wallClock()) {
			n++
		}
	}
	return n
}

func (m *member) fallbacks() uint64 { return m.Stats(wallClock()).Fallbacks }

// remaining is what Redis holds for a key, over all its shards.
func (s *Store) remaining(t *testing.T, policy, key string) int {
	t.Helper()
	records, err := s.Inspect(t.Context(), policy, ledger.HashKey(key))
	testkit.Must(t, err)
	var sum float64
	for _, r := range records {
		sum += r.Remaining
	}
	return int(sum)
}

func awaitUp(t *testing.T, s *Store) {
	t.Helper()
	testserver.Eventually(t, "the breaker to close", func() bool { return s.Stats().Up })
}

// bucket refills too slowly for a test to notice.
func bucket(burst float64) limiter.Rule { return limiter.Rule{Rate: 1e-4, Burst: burst} }

func window(algorithm limiter.Algorithm, count float64, length time.Duration) limiter.Rule {
	return limiter.Rule{Algorithm: algorithm, Rate: count / length.Seconds(), Window: length}
}

// year is a window whose end no test is likely to meet.
const year = 365 * 24 * time.Hour

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
