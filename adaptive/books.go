package adaptive

import (
	"slices"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

// missingFor is how long an agent that is lost is taken to be cut off, rather than dead.
const missingFor = 10 * time.Minute

// Entry is one agent's report on one policy.
type Entry struct {
	Agent    string
	Load     wire.Load
	Revision int64
}

// Roll is the whole fleet, whether or not it uses a policy.
type Roll struct {
	Live int
	// Lost names, in order, the agents that have dropped out without being closed.
	Lost []string
}

// Books is the controller's side of sharing one policy: it carries from each census to the next what
// the fleet has spent, and the shares of agents that have gone missing. It is not safe for concurrent use.
type Books struct {
	census   wire.Census
	entries  map[string]Entry // those in census; nil before the first Count
	quota    quota            // that census was taken under
	lastLoss time.Duration
	holds    map[string]float64 // the part of census.Held of each lost agent that this leader saw go
}

// OpenBooks resumes from the census that was last published, by any controller, or from the zero Census.
func OpenBooks(published wire.Census) *Books {
	return &Books{census: published, holds: map[string]float64{}}
}

// Count takes a census. now is Unix time.
func (b *Books) Count(s *wire.Setting, entries []Entry, roll Roll, now time.Duration) Tally {
	var t Tally
	current := make(map[string]Entry, len(entries))
	for _, e := range entries {
		t.Add(e.Load, e.Revision)
		current[e.Agent] = e
	}
	b.noteMissing(&t.Census, s.Rate, current, roll.Lost, now)
	q, isQuota := quotaOf(s)
	if isQuota {
		t.Census.Spent = b.spent(q, entries, now)
		if len(entries) == 0 {
			t.Census.Idle = roll.Live
		}
	}
	b.census, b.entries, b.quota = t.Census, current, q
	return t
}

func (b *Books) spent(q quota, entries []Entry, now time.Duration) wire.Spent {
	spent := b.census.Spent
	if spent.At == 0 {
		spent.At = max(1, int64(now)) // which tells agents that their claims will be counted
	}
	if old := b.quota; old.rate > 0 && (old.rate != q.rate || old.burst != q.burst) {
		spent = old.advance(spent, now)
		spent.Used = q.afterEdit(old, spent.Used)
	}
	for _, e := range entries {
		claim := e.Load.Claim
		counted := claim.Counted
		before, known := b.entries[e.Agent]
		switch {
		case known:
			counted = max(counted, before.Load.Claim.Total)
		case b.entries == nil && e.Revision <= b.census.Revision:
			counted = claim.Total // by the leader before
		}
		if claim.Total > counted {
			// An agent whose clock is ahead must not end a window for everyone.
			spent = q.charge(spent, claim.Total-counted, min(now, time.Duration(claim.At)))
		}
	}
	return spent
}

// noteMissing adds up what agents that have dropped out may still be admitting. Each keeps its share
// of what those before it left over, so together they never hold more than the rate.
func (b *Books) noteMissing(next *wire.Census, rate float64, current map[string]Entry, lost []string, now time.Duration) {
	before := b.census
	isLost := func(agent string) bool {
		_, found := slices.BinarySearch(lost, agent)
		return found
	}
	// held belongs to as many earlier agents as holders says.
	held, holders := before.Held, before.Missing
	for agent, part := range b.holds {
		if _, back := current[agent]; back {
			held, holders = max(0, held-part), holders-1
		}
		if !isLost(agent) {
			delete(b.holds, agent)
		}
	}
	missing, shares := before.Agents+before.Missing-next.Agents, 0.0
	earlier := missing
	if b.entries == nil {
		b.lastLoss = now
		if next.Agents < before.Agents && len(lost) > 0 {
			shares, earlier = unaccounted(before, rate, current), before.Missing
		}
	}
	for agent, e := range b.entries {
		if _, stays := current[agent]; stays {
			continue
		}
		if earlier--; isLost(agent) {
			share := split(before, rate, demand(e.Load))
			b.holds[agent], shares, b.lastLoss = share*(1-before.Held), shares+share, now
		} else {
			missing--
		}
	}
	if earlier < holders {
		// Agents that this leader did not see go have come back or been replaced, and each frees an even part.
		held *= float64(max(0, earlier)) / float64(holders)
	}
	if missing > 0 && now-b.lastLoss < missingFor {
		next.Missing, next.Held = missing, min(1, held+shares*(1-before.Held))
	} else {
		clear(b.holds)
	}
}

// unaccounted is the part of a census's shares that the agents still in etcd do not explain. A new
// leader has no other record of those that were lost along with the last one.
func unaccounted(c wire.Census, rate float64, current map[string]Entry) float64 {
	rest := 1.0
	for _, e := range current {
		rest -= split(c, rate, demand(e.Load))
	}
	return max(0, rest)
}
