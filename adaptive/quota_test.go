package adaptive

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

const day = 24 * time.Hour

var wholeRange = flag.Bool("whole-range", false, "model fleets through a whole day of 100,000 requests, which takes minutes")

var quotaAlgorithms = []string{"token_bucket", "fixed_window", "sliding_window"}

// alone is what one agent admits of the same requests, which is what the policy means.
func alone(t *testing.T, fields string, requests int, span time.Duration) int {
	f := newFleet(t, fields, 1, 0)
	return f.offer(requests, span, f.anywhere)
}

func TestAFleetKeepsItsCountByTheWallClock(t *testing.T) {
	for _, algorithm := range quotaAlgorithms {
		admitted := func(skew time.Duration) int {
			f := newFleet(t, "rate: 30/m, algorithm: "+algorithm, 5, 0)
			f.skew = skew
			return f.offer(270, 3*time.Minute, f.inTurn)
		}
		for _, skew := range []time.Duration{25 * time.Second, -time.Hour - 25*time.Second} {
			if got, want := admitted(skew), admitted(0); got != want {
				t.Errorf("%s: admitted %d after a step of %v, and %d with none", algorithm, got, skew, want)
			}
		}
	}
}

func TestAFleetAdmitsWhatOneAgentWould(t *testing.T) {
	type limit struct {
		rate    string
		count   int
		period  time.Duration
		periods int
		fleets  []int
	}
	limits := []limit{
		{"5/m", 5, time.Minute, 4, []int{2, 100}},
		{"30/m", 30, time.Minute, 3, []int{5}},
		{"100/h", 100, time.Hour, 1, []int{10}},
	}
	if *wholeRange {
		limits = []limit{
			{"5/m", 5, time.Minute, 10, []int{2, 5, 100}},
			{"30/m", 30, time.Minute, 5, []int{2, 5, 100}},
			{"100/h", 100, time.Hour, 2, []int{2, 10, 100}},
			{"1000/d", 1000, day, 1, []int{5, 100}},
			{"100000/d", 100_000, day, 1, []int{5, 100}},
		}
	}
	for seed, c := range limits {
		for _, algorithm := range quotaAlgorithms {
			t.Run(c.rate+","+algorithm, func(t *testing.T) {
				for _, load := range []float64{0.8, 3} {
					fields, span := "rate: "+c.rate+", algorithm: "+algorithm, time.Duration(c.periods)*c.period
					requests := int(load * float64(c.count*c.periods))
					want := alone(t, fields, requests, span)
					for _, agents := range c.fleets {
						for _, traffic := range []string{"spread", "moving", "restarting"} {
							f := newFleet(t, fields, agents, uint64(seed))
							route := map[string]func(float64) int{"spread": f.anywhere, "moving": f.inTurn, "restarting": f.restarting(f.leave)}[traffic]
							got, limit := f.offer(requests, span, route), c.count*c.periods
							name := fmt.Sprintf("%s, %d agents, %s at %v of the limit", fields, agents, traffic, load)
							t.Logf("%s: %d, alone %d, %d writes", name, got, want, f.writes)
							if float64(got) < 0.9*float64(want) || got > limit+max(limit/10, agents*c.periods) {
								t.Errorf("%s: admitted %d of %d, and one agent %d", name, got, requests, want)
							}
						}
					}
				}
			})
		}
	}
}

func TestIdleAgentsThatAllStartAtOnceShareOneBurst(t *testing.T) {
	for _, fields := range []string{"burst: 100", "algorithm: fixed_window", "algorithm: sliding_window"} {
		for _, agents := range []int{1, 2, 10, 100} {
			for seed := range uint64(3) {
				f := newFleet(t, "rate: 100/h, "+fields, agents, seed)
				f.until(f.now + time.Duration(seed)*400*time.Millisecond)
				if got := f.offer(10_000, 10*sec, f.anywhere); got < 90 || got > 100+max(10, agents) {
					t.Errorf("%s, %d agents, seed %d: admitted %d", fields, agents, seed, got)
				}
			}
		}
	}
}

func TestAgentsThatAreKilledDoNotSpendAQuotaAgain(t *testing.T) {
	for _, fields := range []string{"burst: 1000", "algorithm: fixed_window", "algorithm: sliding_window"} {
		f := newFleet(t, "rate: 1000/d, "+fields, 5, 1)
		if got := f.offer(3000, 10*time.Minute, f.restarting(f.restart)); got < 900 || got > 1100 {
			t.Errorf("%s: admitted %d", fields, got)
		}
	}
}

func TestADailyLimitHoldsAsLoadVisitsFiveAgents(t *testing.T) {
	for _, algorithm := range quotaAlgorithms {
		f := newFleet(t, "rate: 1000/d, algorithm: "+algorithm, 5, 1)
		if got := f.offer(5000, day, f.inTurn); got < 900 || got > 1100 {
			t.Errorf("%s: admitted %d", algorithm, got)
		}
	}
}

func TestLoweringAQuotaLeavesNoDebt(t *testing.T) {
	f := newFleet(t, "rate: 1000/h, burst: 1000", 2, 1)
	f.offer(2000, time.Minute, f.anywhere)
	f.policy = newFleet(t, "rate: 60/h, burst: 5", 1, 1).policy
	f.count()
	if got := f.offer(120, time.Hour, f.anywhere); got < 54 || got > 66 {
		t.Errorf("admitted %d in an hour", got)
	}
}

func TestATrickleAtOneOfFiveAgentsIsAdmitted(t *testing.T) {
	for _, algorithm := range quotaAlgorithms {
		f := newFleet(t, "rate: 30/m, algorithm: "+algorithm, 5, 1)
		f.offer(5, time.Minute, f.inTurn)
		f.until(f.now + time.Minute)
		if got := f.offer(18, 18*time.Minute/23, func(float64) int { return 0 }); got < 17 {
			t.Errorf("%s: admitted %d of 18", algorithm, got)
		}
	}
}

func TestSteadyTrafficUnderAQuotaSeldomWrites(t *testing.T) {
	for _, algorithm := range quotaAlgorithms {
		for _, perHour := range []int{2000, 12_000} {
			f := newFleet(t, "rate: 100000/d, algorithm: "+algorithm, 5, 1)
			f.offer(perHour, time.Hour, f.anywhere)
			before := f.writes
			f.offer(perHour, time.Hour, f.anywhere)
			t.Logf("%s, %d requests: %d writes", algorithm, perHour, f.writes-before)
			if writes := f.writes - before; writes > 5*60 {
				t.Errorf("%s: %d writes for %d requests, which is over one a minute for each agent", algorithm, writes, perHour)
			}
		}
	}
}

func TestOverlappingPartitionsAdmitAtMostTwiceTheRate(t *testing.T) {
	for seed := range uint64(50) {
		f := newFleet(t, "rate: 1000/s", 6, seed)
		for i := range f.agents {
			f.allow(i)
		}
		for _, next := range f.agents[:5] {
			// The load moves to the agent that is next to be cut off, which is the worst case.
			offered := math.Pow(10, 5*f.random.Float64())
			f.store(next, wire.Load{Offered: offered, Admitted: offered})
			f.count()
			next.cutOff = true
			next.Stored(wire.Load{}, 0)
			f.enforce(next)
			if seed%2 == 1 {
				f.changeLeader() // the fault took the leader too
			}
			f.count()
			f.changeLeader()
			var all, connected float64
			for _, a := range f.agents {
				all += a.limiter.Params().Rule.Rate
				if !a.cutOff {
					connected += a.limiter.Params().Rule.Rate
				}
			}
			if all > 2000+1e-3 || connected < 999 {
				t.Fatalf("seed %d: %v/s in all, and %v/s for those still connected", seed, all, connected)
			}
		}
	}
}

func TestAnAgentKeepsItsWholeShareIfTheOthersWereClosed(t *testing.T) {
	f := newFleet(t, "rate: 1000/s", 2, 1)
	f.allow(0)
	f.allow(1)
	f.count()
	f.leave(1)
	f.count()
	last := f.agents[0]
	last.Stored(wire.Load{}, 0)
	f.enforce(last)
	if rate := last.limiter.Params().Rule.Rate; rate != 1000 {
		t.Errorf("cut off with %v/s", rate)
	}
}

func TestAgentsThatComeBackHoldNothing(t *testing.T) {
	for _, newLeader := range []bool{false, true} {
		f := newFleet(t, "rate: 1000/s", 10, 1)
		for i := range f.agents {
			f.allow(i)
		}
		f.count()
		for _, a := range f.agents {
			a.cutOff = true
		}
		if newLeader {
			f.changeLeader()
		}
		f.count()
		for _, a := range f.agents[1:] {
			a.cutOff = false
			f.count()
		}
		if c := f.setting.Census; c.Missing != 1 || math.Abs(c.Held-0.1) > 1e-9 {
			t.Errorf("new leader %t: %d missing agents hold %v of the rate", newLeader, c.Missing, c.Held)
		}
	}
}
