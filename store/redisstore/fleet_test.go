package redisstore

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
)

const (
	fleetSize = 10
	fleetRate = 1000
	overload  = 5
	fleetTime = 2 * time.Second
)

// admission is known to have happened between two times.
type admission struct{ from, to time.Duration }

// flood offers each member its part of the overload, in proportion to its weight.
func flood(fleet []*member, weight func(i int) float64) (all []admission, start, end time.Duration) {
	var total float64
	for i := range fleet {
		total += weight(i)
	}
	var mu sync.Mutex
	var running sync.WaitGroup
	start = wallClock()
	for i, m := range fleet {
		gap := time.Duration(float64(time.Second) * total / weight(i) / (overload * fleetRate))
		running.Go(func() {
			for due := start; due < start+fleetTime; due += gap {
				time.Sleep(due - wallClock())
				if from := wallClock(); m.AllowKey("k", from) {
					mu.Lock()
					all = append(all, admission{from, wallClock()})
					mu.Unlock()
				}
			}
		})
	}
	running.Wait()
	return all, start, wallClock()
}

// checkShortSpans holds every span to burst + rate x time, plus an advance for each agent.
func checkShortSpans(t *testing.T, all []admission, rule limiter.Rule) {
	slices.SortFunc(all, func(a, b admission) int { return int(a.from - b.from) })
	for i := 0; i < len(all); i += 10 {
		var end time.Duration
		for n, a := range all[i:] {
			end = max(end, a.to)
			if bound := rule.Burst*(1+float64(fleetSize)/advancesToFill) + rule.Rate*(end-all[i].from).Seconds(); float64(n+1) > bound {
				t.Fatalf("%d admitted in %v; the bound is %v", n+1, end-all[i].from, bound)
			}
		}
	}
}

// eachFleet gives test a run for each kind of fleet. A run floods a new policy, fails if that
// admits too much, and returns the part of the limit that was admitted.
func eachFleet(t *testing.T, test func(t *testing.T, run func() float64)) {
	_, cluster := testserver.StartRedisCluster(t)
	standalone := testserver.StartRedis(t).URL
	even := func(int) float64 { return 1 }
	skewed := func(i int) float64 { return max(1, float64(10-10*i)) }
	rule := limiter.Rule{Rate: fleetRate, Burst: fleetRate}
	for name, c := range map[string]struct {
		url    string
		weight func(int) float64
		shards int
	}{
		"even": {standalone, even, 0}, "skewed": {standalone, skewed, 0},
		"cluster": {cluster, even, 0}, "cluster, skewed, sharded": {cluster, skewed, 4},
	} {
		t.Run(name, func(t *testing.T) {
			runs := 0
			test(t, func() float64 {
				runs++
				var fleet []*member
				for range fleetSize {
					m := join(t, open(t, Config{URL: c.url}), fmt.Sprint(name, runs), rule)
					fleet = append(fleet, m.change(func(p *limiter.Params) { p.Shared.Shards = c.shards }))
				}
				all, start, end := flood(fleet, c.weight)
				got, most := float64(len(all)), rule.Burst+rule.Rate*(end-start).Seconds()
				if got > most {
					t.Fatalf("%v admitted; the limit is %v", got, most)
				}
				checkShortSpans(t, all, rule)
				var calls uint64
				for _, m := range fleet {
					calls += m.store.Stats().Calls
				}
				t.Logf("admitted %.2f%% of the limit, in %d calls", 100*got/most, calls)
				// Until its first request the bucket is full, and earns nothing.
				return got / (most - rule.Rate*(all[0].to-start).Seconds())
			})
		})
	}
}

func TestAnOverloadedFleetKeepsToTheLimit(t *testing.T) {
	eachFleet(t, func(_ *testing.T, run func() float64) { run() })
}

func TestAdvancesNeverCrossAWindow(t *testing.T) {
	const length, count = 200 * time.Millisecond, fleetRate / 5
	url := testserver.StartRedis(t).URL
	for _, algorithm := range []limiter.Algorithm{limiter.FixedWindow, limiter.SlidingWindow} {
		var fleet []*member
		for range fleetSize {
			fleet = append(fleet, join(t, open(t, Config{URL: url}), string(algorithm), window(algorithm, count, length)))
		}
		all, _, _ := flood(fleet, func(int) float64 { return 1 })
		counts := map[time.Duration]int{}
		for _, a := range all {
			if a.from/length == a.to/length {
				counts[a.from/length]++
			}
		}
		for _, n := range counts {
			if n > count {
				t.Errorf("%s: %d admitted in a window of %d", algorithm, n, count)
			}
		}
		if len(all) < 2*count {
			t.Errorf("%s: only %d admitted", algorithm, len(all))
		}
	}
}
