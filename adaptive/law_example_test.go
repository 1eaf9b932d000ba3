package adaptive_test

import (
	"fmt"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func ExampleLaw() {
	law := adaptive.New(policy.Policy{
		Name: "checkout", Rate: policy.Rate{Count: 500, Period: time.Second}, Adapt: &policy.Adapt{CPU: 0.8},
	}, nil)

	in := adaptive.Input{Readings: map[string]adaptive.Reading{"cpu": {Value: 0.99, Interval: 15 * time.Second}}}
	in.Fleet.Add(wire.Load{Offered: 400, Admitted: 400}, 1)
	fmt.Println(law.Step(in, 0))
	// Output: Cut from 500/s to 320/s: cpu is 99% against a target of 80%.
}
