package adaptive_test

import (
	"fmt"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func ExampleController() {
	checkout := &policy.Policy{Name: "checkout", Rate: policy.Rate{Count: 500, Period: time.Second}, Adapt: &policy.Adapt{CPU: 0.8}}
	decision := adaptive.NewController(nil).Step(adaptive.Input{
		Policy:   checkout,
		Readings: map[string]adaptive.Reading{"cpu": {Value: 0.99, Interval: 15 * time.Second}},
		Entries:  []adaptive.Entry{{Agent: "a", Load: wire.Load{Offered: 400, Admitted: 400}, Revision: 1}},
	}, time.Unix(0, 0))
	fmt.Println(decision)
	// Output: Cut from 500/s to 320/s: cpu is 99% against a target of 80%.
}
