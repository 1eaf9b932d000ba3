package adaptive

import (
	"slices"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

// missingFor is how long an agent that is lost is taken to be cut off, rather than dead.
const missingFor = 10 * time.Minute

// tally is the sum of the agents' reports on one policy. The zero value has none.
type tally struct {
	census wire.Census
	// total is the whole fleet's load, and busiest that of the agent which admits most.
	total, busiest wire.Load
	untimed        bool // some agent is throttled and has no guard at work
}

// add counts one agent's load, stored at an etcd revision.
func (t *tally) add(load wire.Load, revision int64) {
	t.total = t.total.Plus(load)
	t.untimed = t.untimed || load.Throttled > 0 && !load.Timed
	if load.Admitted >= t.busiest.Admitted {
		t.busiest = load
	}
	t.census.Agents++
	t.census.Demand += demand(load)
	t.census.Revision = max(t.census.Revision, revision)
}

// books carry from each census to the next what the fleet has spent, and the shares of agents that
// have gone missing.
type books struct {
	census   wire.Census
	entries  map[string]Entry   // those in census; nil before the first count
	quota    quota              // that census was taken under
	lastLoss time.Duration      // when an agent last went missing
	holds    map[string]float64 // the part of census.Held of each lost agent that this leader saw go
}

// openBooks resumes from the census that was last published, by any controller, or from the zero Census.
func openBooks(published wire.Census) *books {
	return &books{census: published, holds: map[string]float64{}}
}

// count takes a census. now is Unix time.
func (b *books) count(s *wire.Setting, in *Input, now time.Duration) tally {
	var t tally
	entries := in.Entries
	current := make(map[string]Entry, len(entries))
	for _, e := range entries {
		t.add(e.Load, e.Revision)
		current[e.Agent] = e
	}
	b.noteMissing(&t.census, s.Rate, current, in.Lost, now)
	q, isQuota := quotaOf(s)
	if isQuota {
		t.census.Spent = b.spent(q, entries, now)
		if len(entries) == 0 {
			t.census.Idle = in.Live
		}
	}
	b.census, b.entries, b.quota = t.census, current, q
	return t
}

// spent adds to what the fleet has spent the part of each agent's claim that is not yet counted.
func (b *books) spent(q quota, entries []Entry, now time.Duration) wire.Spent {
	spent := b.census.Spent
	if spent.At == 0 {
		spent.At = max(1, int64(now)) // A time other than zero tells agents that their claims will be counted.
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
			counted = claim.Total // the last leader's census included this report
		}
		if claim.Total > counted {
			// An agent whose clock is ahead must not end a window for everyone.
			spent = q.charge(spent, claim.Total-counted, min(now, time.Duration(claim.At)))
		}
	}
	return spent
}

// noteMissing sets next.Missing and next.Held. An agent that is cut off from etcd goes on admitting
// its last share, while the others divide the whole rate again. So that repeated losses cannot add up
// without bound, each lost agent keeps its share only of what those lost before it left over.
func (b *books) noteMissing(next *wire.Census, rate float64, current map[string]Entry, lost []string, now time.Duration) {
	before := b.census
	isLost := func(agent string) bool {
		_, found := slices.BinarySearch(lost, agent)
		return found
	}
	// held is the part of the rate with agents that were already missing, and holders how many they are.
	held, holders := before.Held, before.Missing
	for agent, part := range b.holds {
		if _, back := current[agent]; back {
			held, holders = max(0, held-part), holders-1
		}
		if !isLost(agent) {
			delete(b.holds, agent)
		}
	}
	// missing counts all that are gone, earlier those gone before this census, and shares sums those of the rest.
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
		earlier--
		if isLost(agent) {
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
