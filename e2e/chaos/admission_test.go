package chaos

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/agent"
)

const (
	// dailyLimit is spent in under three seconds, so that a round's faults meet it both fresh and spent.
	dailyLimit = 500
	// quickRate is that of the policy "quick", and its burst.
	quickRate = 50
	// visit is how long moving load stays at one agent.
	visit = 2 * time.Second
)

// tally counts the answers under one limit, over all agents.
type tally struct{ offered, admitted atomic.Int64 }

// allowance is a day's limit of each scope that is first used in one round, and stays in use for the next.
type allowance struct {
	round        int
	redis, fleet tally
	exposure     exposure
}

// books holds what one round has admitted.
type books struct {
	round      int
	began      time.Time
	redisEpoch string
	// exposure is the round's own. Only the test's goroutine touches it.
	exposure   exposure
	quick      tally
	allowances []*allowance
}

// dailyPolicy alternates between a bucket and a window.
func dailyPolicy(round int) string {
	shape := []string{fmt.Sprint("burst: ", dailyLimit), "algorithm: sliding_window"}[round%2]
	return fmt.Sprintf("  - {name: %s, rate: %d/d, %s}\n", dailyName(round), dailyLimit, shape)
}

func dailyName(round int) string { return fmt.Sprint("daily-", round) }

// openBooks starts a round with a new allowance beside the last round's.
func (s *site) openBooks() {
	next := &books{round: s.round, began: time.Now(), redisEpoch: s.redisEpoch(), allowances: []*allowance{{round: s.round}}}
	if last := s.books.Load(); last != nil {
		next.allowances = append(next.allowances, last.allowances[0])
	}
	s.books.Store(next)
}

// press offers every limit in the books more than it allows.
func (v *service) press(a *agent.Agent) {
	b, w := v.site.books.Load(), v.site.witness
	ask := func(name string, request agent.Request, count *tally) {
		l, found := a.Lookup(name)
		if !found {
			w.fail("no policy", "agent %d has lost %s", v.number, name)
			return
		}
		count.offered.Add(1)
		if w.request(l, request) == nil {
			count.admitted.Add(1)
		}
	}
	ask("quick", agent.Request{}, &b.quick)
	for _, each := range b.allowances {
		ask("daily-redis", agent.Request{Key: fmt.Sprint(each.round)}, &each.redis)
		for range v.dailyTurns(b, each) {
			ask(dailyName(each.round), agent.Request{}, &each.fleet)
		}
	}
}

// dailyTurns spreads the load evenly, except that half of the allowances begin with a round in
// which it goes to one agent after another.
func (v *service) dailyTurns(b *books, a *allowance) int {
	switch {
	case a.round < b.round || a.round/2%2 == 1:
		return 1
	case int(time.Since(b.began)/visit)%agents == v.number:
		return agents
	default:
		return 0
	}
}

// closeBooks holds each limit to its bound.
func (s *site) closeBooks() {
	b := s.books.Load()
	if s.redisEpoch() != b.redisEpoch {
		b.exposure.failovers++
	}
	b.exposure.elapsed += time.Since(b.began)
	s.hold("quick fleet limit", &b.quick, b.exposure.quickBound)
	for _, a := range b.allowances {
		a.exposure.add(b.exposure)
		s.hold("daily Redis limit", &a.redis, a.exposure.redisBound)
		s.hold("daily fleet limit", &a.fleet, a.exposure.dailyBound)
		// What is left takes seconds to move between agents, so it is all due only in the second round.
		if admitted := a.fleet.admitted.Load(); a.round < s.round && !a.exposure.partitioned && admitted < (1-fleetError)*dailyLimit {
			s.witness.fail("under the fleet's limit", "%s admitted %d of %d", dailyName(a.round), admitted, a.fleet.offered.Load())
		}
	}
}

func (s *site) hold(limit string, count *tally, bound func() (float64, string)) {
	most, when := bound()
	admitted := count.admitted.Load()
	s.t.Logf("  %s %s: admitted %d of %d, and may admit %.0f", limit, when, admitted, count.offered.Load(), most)
	if admitted == 0 {
		s.witness.fail("nothing admitted", "by the %s", limit)
	}
	s.witness.atMost(limit+" "+when+", of its bound", float64(admitted)/most, 1)
}
