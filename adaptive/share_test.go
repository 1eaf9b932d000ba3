package adaptive

import (
	"testing"

	"github.com/flyball/flyball/internal/wire"
)

func TestACensusFromBeforeARestoreDoesNotCountALaterReport(t *testing.T) {
	var s share
	load := wire.Load{Offered: 100, Admitted: 100}
	s.record(load, 900)
	s.of(wire.Census{Revision: 900, Agents: 10}, 1000)

	// etcd is emptied, and a census finds only the first agent to come back. Then etcd is restored.
	s.lapse()
	partial := wire.Census{Revision: 950, Agents: 1}
	s.of(partial, 1000)
	s.lapse()
	s.record(load, 500)
	if got := s.of(partial, 1000); got != 0.1 {
		t.Errorf("a share of %v under the census from before the restore", got)
	}
	if got := s.of(wire.Census{Revision: 501, Agents: 5}, 1000); got != 0.2 {
		t.Errorf("a share of %v once it is counted", got)
	}
}
