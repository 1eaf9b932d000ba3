package sim_test

import (
	"context"
	"fmt"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

func Example() {
	overload := &sim.Scenario{
		Load:    []sim.Phase{{For: time.Minute, Rate: 600}},
		Service: sim.Service{Instances: 2, Workers: 4, Work: []sim.Work{{Mean: 40 * time.Millisecond, Spread: 0.5}}},
		Policy: policy.Policy{
			Name:  "checkout",
			Rate:  policy.Rate{Count: 200, Period: time.Second},
			Adapt: &policy.Adapt{P99: policy.Duration(300 * time.Millisecond)},
		},
	}
	ctx, opts := context.Background(), sim.Options{Seed: 1}
	reference, err := sim.Clairvoyant(ctx, overload, opts)
	if err != nil {
		panic(err)
	}
	for _, law := range []sim.Law{sim.Unlimited{}, sim.Flyball{}} {
		result, err := sim.Run(ctx, overload, law, opts)
		if err != nil {
			panic(err)
		}
		fmt.Printf("%T keeps most of the goodput: %v\n", law, result.Lost(reference) < 0.5)
	}
	// Output:
	// sim.Unlimited keeps most of the goodput: false
	// sim.Flyball keeps most of the goodput: true
}
