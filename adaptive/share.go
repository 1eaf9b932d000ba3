package adaptive

import (
	"cmp"

	"github.com/flyball/flyball/internal/wire"
)

const (
	// evenShare of a fleet's rate is split evenly, so that an idle agent can serve its first requests.
	evenShare = 0.02
	// An agent whose guard refuses could use about this much more than it admits, were capacity to return.
	usableHeadroom = 1.3
	// leastKept of its share stays with an agent that is cut off, since a rate of zero would never refill.
	leastKept = 1e-9
)

// share works out an agent's part of a fleet's rate. It uses only the report that the census counted,
// so the fleet's shares add up to one however stale the census is.
type share struct {
	reports []storedReport // oldest first, from the one that the last census counted
	counted float64        // the share when a census last counted this agent; zero if none has
	claimed float64        // the most that a census has counted of the agent's claims
	held    float64        // the part of the rate that missing agents held at that census
	lapsed  bool           // etcd may have dropped the agent since

	// latest is the revision of the census in hand, and stale what that was at the last lapse.
	latest, stale int64
}

type storedReport struct {
	revision int64
	demand   float64
	claimed  float64
}

// record notes that a report was stored at an etcd revision.
func (s *share) record(load wire.Load, revision int64) {
	if n := len(s.reports); n > 0 && revision <= s.reports[n-1].revision {
		s.reports = nil // etcd was restored
	}
	const kept = 16
	if len(s.reports) == kept {
		// Keep the oldest: with the controller down it is the one that was counted.
		s.reports = append(s.reports[:1], s.reports[2:]...)
	}
	s.reports = append(s.reports, storedReport{revision, demand(load), load.Claim.Total})
}

// lapse records that etcd may have lost the reports. A census taken since may leave out most of the
// fleet, so the agent keeps its share until one counts its next report. The census in hand cannot,
// although it will seem to if a restore has turned etcd's revisions back.
func (s *share) lapse() { s.reports, s.lapsed, s.stale = nil, true, s.latest }

// of is the share under a census, for a rate.
func (s *share) of(c wire.Census, rate float64) float64 {
	for len(s.reports) > 1 && s.reports[1].revision <= c.Revision {
		s.reports = s.reports[1:]
	}
	s.latest = c.Revision
	if len(s.reports) == 0 || s.reports[0].revision > c.Revision || c.Agents == 0 || s.lapsed && c.Revision == s.stale {
		part := cmp.Or(s.counted, 1/float64(c.Agents+c.Missing+1))
		if s.lapsed {
			part *= max(leastKept, 1-s.held)
		}
		return part
	}
	s.counted, s.held, s.lapsed = split(c, rate, s.reports[0].demand), c.Held, false
	s.claimed = max(s.claimed, s.reports[0].claimed)
	return s.counted
}

// split is the share of an agent whose demand the census counts.
func split(c wire.Census, rate, demand float64) float64 {
	agents := float64(c.Agents)
	if c.Demand == 0 {
		return 1 / agents
	}
	// Spare rate is split half evenly and half by demand: an idle agent can take a sudden load,
	// and a busy one has room for its larger swings.
	even := evenShare
	if rate > c.Demand {
		even = max(even, (1-c.Demand/rate)/2)
	}
	return min(1, even/agents+(1-even)*demand/c.Demand)
}

// demand is the part of a rate that an agent could put to use. Counting what its guard would refuse
// anyway would take rate from the agents that have room.
func demand(l wire.Load) float64 {
	if l.Shedding() {
		return min(l.Offered, usableHeadroom*l.Admitted+1)
	}
	return l.Offered
}
