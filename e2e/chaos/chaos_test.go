package chaos

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/flyball/flyball/internal/controllercmd"
	"github.com/flyball/flyball/internal/testserver"
)

var (
	seed   = flag.Uint64("seed", 1, "picks the faults")
	faults = flag.Int("faults", 30, "the least number of faults")
)

func TestMain(m *testing.M) {
	logging.Disable()
	testscript.Main(m, map[string]func(){"controller": func() { controllercmd.New().Main() }})
}

func TestRequestsNeverNoticeAndEverythingRecovers(t *testing.T) {
	if testing.Short() {
		t.Skip("runs real servers under load")
	}
	s, random := startSite(t), rand.New(rand.NewPCG(*seed, 0))
	if amiss, cleared := await(s.controlAmiss); !cleared {
		t.Fatalf("before any fault: %s", amiss)
	}
	s.offerLoad()
	testserver.Eventually(t, "a first reading", func() bool { return s.signalsAmiss() == "" })

	began, total, kinds := time.Now(), 0, map[string]int{}
	defer func() {
		t.Logf("seed %d: %d faults in %v: %v", *seed, total, time.Since(began).Round(time.Second), kinds)
		t.Logf("audited %d writes of settings in %d terms", s.etcd.audit.writes, s.etcd.audit.terms)
		s.witness.report()
	}()
	for round := 0; total < *faults; round++ {
		if round%10 == 0 {
			s.etcd.backUp()
		}
		play := s.mayhem
		if round%3 == 1 {
			play = s.takeover
		}
		played := play(random)
		for _, f := range slices.Backward(played) {
			f.end()
			total++
			kinds[f.kind]++
		}
		s.edit()
		s.converge()
	}
	s.etcd.must(s.etcd.review)
	if s.etcd.audit.writes == 0 {
		t.Error("the audit saw no settings")
	}
}

// mayhem begins several faults of any kind, and returns a few seconds later.
func (s *site) mayhem(random *rand.Rand) []fault {
	all := slices.Concat(s.bystanderFaults(random), s.etcdFaults(random), s.controllerFaults(0), s.controllerFaults(1))
	chosen := choose(random, all, 4+random.IntN(8))
	s.begin(chosen)
	s.edit()
	time.Sleep(time.Duration(500+random.IntN(5500)) * time.Millisecond)
	return chosen
}

// takeover breaks the leader, among faults that leave etcd its quorum and the standby alone, and times its successor.
func (s *site) takeover(random *rand.Rand) []fault {
	leader := s.leader()
	chosen := append(choose(random, s.bystanderFaults(random), 2+random.IntN(4)), choose(random, s.controllerFaults(leader), 1)...)
	what, limit := "takeover", takeoverLimit
	if random.IntN(2) == 0 {
		// If this is etcd's own leader, there is an election first, and then every lease starts afresh.
		member := 1 + random.IntN(2) // the test itself asks the first
		chosen = append(chosen, choose(random, processFaults("etcd", member, onMembers, s.etcd.members[member].Process), 1)...)
		what, limit = "takeover as a member is lost", 2*takeoverLimit
	}
	s.begin(chosen)
	watch := s.witness.start()
	s.awaitAuthor(1 - leader)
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
