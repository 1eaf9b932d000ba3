package chaos

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/store/etcdstore"
)

const (
	// restartEvery makes a rolling restart outlast the spending of an allowance.
	restartEvery = 300 * time.Millisecond
	// busyAgain is twice the time that what is left of a fleet's allowance takes to move between agents.
	busyAgain = 6 * time.Second
	// idleLimit is how soon the reported load must follow the traffic to zero.
	idleLimit = 10 * time.Second
)

// cycle is the kinds of round, in the order that they repeat. Each returns the faults that it began.
func (s *site) cycle() []func(*rand.Rand) []fault {
	rounds := []func(*rand.Rand) []fault{s.deployment, s.quietSpell, s.mayhem, s.takeover, s.mayhem, s.mayhem, s.takeover, s.mayhem}
	if s.embedded() {
		return slices.Insert(rounds, 2, s.newDisks)
	}
	return rounds
}

// exposure is that of the round in play.
func (s *site) exposure() *exposure { return &s.books.Load().exposure }

// deployment replaces every agent in turn while Redis is slow.
func (s *site) deployment(random *rand.Rand) []fault {
	chosen := append(choose(random, s.slowRedisFaults(random), 1), fault{"rolling restart", "all agents", onClients, func() {
		for _, v := range s.services {
			time.Sleep(restartEvery)
			v.replace()
		}
	}, nothing})
	s.begin(chosen)
	return chosen
}

// quietSpell stops all traffic until etcd has been left alone for longer than a follower waits for
// news. The traffic then returns to a slow Redis.
func (s *site) quietSpell(random *rand.Rand) []fault {
	chosen := append([]fault{{"quiet spell", "the traffic", onClients, s.keepQuiet, nothing}}, choose(random, s.slowRedisFaults(random), 1)...)
	began := time.Now()
	s.begin(chosen)
	s.exposure().elapsed -= time.Since(began)
	s.quiet.Store(false)
	time.Sleep(busyAgain)
	return chosen
}

func (s *site) keepQuiet() {
	s.etcd.must(s.etcd.review)
	terms, watch := s.etcd.audit.terms, s.witness.start()
	s.quiet.Store(true)
	if last, _ := await(s.loadAmiss); time.Since(watch.began) > idleLimit {
		s.t.Logf("the last thing amiss: %s", last)
	}
	watch.stop("reported load falls to zero", idleLimit)
	// A controller shows a census before the agents have it. While only some do, their shares are not parts of one whole.
	settling := s.witness.start()
	if last, _ := await(s.idleSharesAmiss); time.Since(settling.began) > convergenceLimit {
		s.t.Logf("the last thing amiss: %s", last)
	}
	settling.stop("idle agents get even shares", convergenceLimit)

	var amiss string
	for began := time.Now(); time.Since(began) < etcdstore.StaleAfter+time.Second && amiss == ""; time.Sleep(250 * time.Millisecond) {
		amiss = s.controlAmiss()
	}
	s.etcd.must(s.etcd.review)
	if s.etcd.audit.terms != terms {
		amiss = "the lead changed hands"
	}
	// A machine that stops for a lease's last two seconds ends it through no fault of its holder.
	if amiss != "" && watch.machineLost() < 2*time.Second {
		s.witness.fail("a quiet spell", "%s", amiss)
	}
}

func (s *site) loadAmiss() string {
	for i, c := range s.controllers {
		status, err := c.Status()
		if err != nil {
			return err.Error()
		}
		for _, p := range status.Policies {
			// The last round's allowance had moving load, whose gaps at one agent make a stop slower to tell.
			if p.Load.Offered > 0 && p.Name != dailyName(s.round-1) {
				return fmt.Sprintf("controller %d shows %+v for %s", i, p.Load, p.Name)
			}
		}
	}
	return ""
}

func (s *site) idleSharesAmiss() string {
	for _, v := range s.services {
		if share := v.share(); math.Abs(share*agents-1) > 0.001 {
			return fmt.Sprintf("agent %d has a share of %.4f", v.number, share)
		}
	}
	return ""
}

// mayhem begins several faults of any kind, and returns a few seconds later.
func (s *site) mayhem(random *rand.Rand) []fault {
	s.exposure().partitioned = true
	all := slices.Concat(s.bystanderFaults(random), s.etcdFaults(random))
	for i := range s.controllers {
		all = append(all, s.controllerFaults(i)...)
	}
	chosen := choose(random, all, 4+random.IntN(8))
	s.begin(chosen)
	s.edit()
	time.Sleep(time.Duration(500+random.IntN(5500)) * time.Millisecond)
	return chosen
}

// takeover breaks the leader, among faults that leave etcd its quorum and the standby alone, and times its successor.
func (s *site) takeover(random *rand.Rand) []fault {
	s.exposure().partitioned = true
	leader := s.leader()
	chosen := append(choose(random, s.bystanderFaults(random), 2+random.IntN(4)), choose(random, s.controllerFaults(leader), 1)...)
	what, limit := "takeover", takeoverLimit
	// If a member that is lost is etcd's own leader, there is an election first, and then every lease starts afresh.
	if s.embedded() {
		s.etcd.asked = (leader + 1) % len(s.controllers)
		if chosen[len(chosen)-1].stage == onMembers {
			what, limit = "takeover as a member is lost", 2*takeoverLimit
		}
	} else if random.IntN(2) == 0 {
		member := 1 + random.IntN(2) // the test itself asks the first
		chosen = append(chosen, choose(random, processFaults("etcd", member, onMembers, s.etcd.members[member].Process), 1)...)
		what, limit = "takeover as a member is lost", 2*takeoverLimit
	}
	s.begin(chosen)
	watch := s.witness.start()
	s.awaitSuccessor(leader)
	watch.stop(what, limit)
	return chosen
}

func (s *site) begin(chosen []fault) {
	var names []string
	for _, f := range chosen {
		names = append(names, f.kind+" ("+f.target+")")
	}
	s.t.Logf("%s %s", time.Now().Format(time.TimeOnly), strings.Join(names, ", "))
	for _, f := range chosen {
		f.begin()
	}
}

// choose picks up to n faults with different targets, in the order that they should begin.
func choose(random *rand.Rand, from []fault, n int) (chosen []fault) {
	for _, i := range random.Perm(len(from)) {
		if len(chosen) < n && !slices.ContainsFunc(chosen, func(f fault) bool { return f.target == from[i].target }) {
			chosen = append(chosen, from[i])
		}
	}
	slices.SortStableFunc(chosen, func(a, b fault) int { return a.stage - b.stage })
	return chosen
}
