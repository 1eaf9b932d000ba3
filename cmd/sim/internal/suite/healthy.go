package suite

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

const (
	// healthyRequests is the fewest in a run, so that 0.02% of them is several.
	healthyRequests = 40_000
	// healthyCapacity, in requests a second, keeps a run of a minute quick.
	healthyCapacity = 2000
	// healthySeeds is the number of seeds, from 1, on which a service meets its target twice over.
	healthySeeds = 5
)

// Healthy draws n services that need no limiter: pools of 4 to 16 workers under a steady 20 to 80%
// of their capacity, with plain, heavy-tailed, mixed and cache-like work in turn. Each policy is only
// a p99 target, of two to five times the p99 that the service shows with no limiter.
func Healthy(n int, seed uint64) []Case {
	cases := make([]Case, n)
	for i := range cases {
		d := dice{rand.New(rand.NewPCG(seed, ^uint64(i)))} // a stream that Random does not use
		cases[i] = d.healthy(fmt.Sprintf("healthy-%d-%d", seed, i+1), workShapes()[i%len(workShapes())])
	}
	return cases
}

// workShape is a family of service times.
type workShape struct {
	name string
	draw func(d dice, mean time.Duration) []sim.Work
}

func workShapes() []workShape {
	return []workShape{
		{"plain", func(d dice, mean time.Duration) []sim.Work {
			return []sim.Work{{Mean: mean, Spread: d.between(0.1, 1)}}
		}},
		{"heavy-tailed", func(d dice, mean time.Duration) []sim.Work {
			return []sim.Work{{Mean: mean, Spread: d.between(1.2, 3)}}
		}},
		{"mixed", func(d dice, mean time.Duration) []sim.Work {
			return d.twoKinds(mean, d.between(0.02, 0.2), d.between(5, 40))
		}},
		{"cache-like", func(d dice, mean time.Duration) []sim.Work {
			return d.twoKinds(mean, d.between(0.05, 0.4), d.between(100, 2000))
		}},
	}
}

// twoKinds is a mix in which a share of the requests cost so many times the rest.
func (d dice) twoKinds(mean time.Duration, slowShare, ratio float64) []sim.Work {
	quick := times(mean, 1/(1-slowShare+slowShare*ratio))
	return []sim.Work{
		{Share: 1 - slowShare, Mean: quick, Spread: d.Float64()},
		{Share: slowShare, Mean: times(quick, ratio), Spread: d.Float64() / 2},
	}
}

func (d dice) healthy(name string, shape workShape) Case {
	instances, workers, load := 1+d.IntN(6), 4+d.IntN(13), 0.2+0.6*d.Float64()
	mean := times(sec, max(d.between(0.005, 0.2), float64(instances*workers)/healthyCapacity))
	c := Case{sim.Scenario{Name: name, Service: sim.Service{Instances: instances, Workers: workers, Work: shape.draw(d, mean)}}}
	rate := load * c.Capacity()
	c.Load = []sim.Phase{hold(rate, max(time.Minute, times(sec, healthyRequests/rate).Round(sec)))}

	// Squaring puts half of the targets under 2.5 times, where a limiter is most tempted to refuse.
	room := 2 * math.Pow(2.5, math.Pow(d.Float64(), 2))
	p99 := unlimitedP99(&c.Scenario)
	target := times(p99, room).Truncate(ms) + ms
	c.Policy = policy.Policy{Name: name, Adapt: &policy.Adapt{P99: policy.Duration(target)}}
	c.Description = fmt.Sprintf("%d x %d workers at %.0f%% load, %s work of %v, p99 %v with no limiter, target %v.",
		instances, workers, 100*load, shape.name, mean.Round(ms/10), p99.Round(ms), target)
	return c
}

// unlimitedP99 is the worst over the healthySeeds.
func unlimitedP99(s *sim.Scenario) (worst time.Duration) {
	for seed := range uint64(healthySeeds) {
		r, err := sim.Run(context.Background(), s, sim.Unlimited{}, sim.Options{Seed: seed + 1})
		if err != nil {
			panic(err) // only an invalid scenario fails, and every draw is valid
		}
		worst = max(worst, times(sec, r.P99))
	}
	return worst
}
