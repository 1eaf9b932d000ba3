package chaos

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/flyball/flyball/internal/testserver"
)

var (
	seed   = flag.Uint64("seed", 1, "picks the faults")
	faults = flag.Int("faults", 30, "the least number of faults")
)

func TestMain(m *testing.M) {
	logging.Disable()
	m.Run()
}

func TestLimitsHoldAndEverythingRecovers(t *testing.T) {
	// A campaign mostly waits, so two at once take no longer than one.
	for name, start := range map[string]func(*site){
		"installed": func(s *site) { s.startBeside(testserver.StartEtcdCluster) },
		"linked":    func(s *site) { s.startBeside(testserver.StartLinkedEtcdCluster) },
		"chart":     (*site).startChart,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			campaign(t, start)
		})
	}
}

func campaign(t *testing.T, start func(*site)) {
	s, random := startSite(t, start), rand.New(rand.NewPCG(*seed, 0))
	if amiss, cleared := await(s.controlAmiss); !cleared {
		t.Fatalf("before any fault: %s", amiss)
	}
	testserver.Eventually(t, "a first reading", func() bool { return s.signalsAmiss() == "" })
	s.openBooks()
	s.offerLoad()

	began, total, kinds := time.Now(), 0, map[string]int{}
	defer func() {
		t.Logf("seed %d: %d faults in %v: %v", *seed, total, time.Since(began).Round(time.Second), kinds)
		t.Logf("audited %d writes of settings and limits in %d terms", s.etcd.audit.writes, s.etcd.audit.terms)
		s.witness.report()
	}()
	for cycle := s.cycle(); total < *faults; s.nextRound() {
		if s.round%backUpEvery == 0 && !s.embedded() {
			s.etcd.backUp()
		}
		for _, f := range slices.Backward(cycle[s.round%len(cycle)](random)) {
			f.end()
			total++
			kinds[f.kind]++
		}
		s.edit()
		s.converge()
		s.closeBooks()
		s.etcd.must(s.etcd.review) // before an embedded etcd compacts itself
	}
	if s.etcd.audit.writes == 0 {
		t.Error("the audit saw no settings")
	}
}
