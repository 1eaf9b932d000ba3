package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/policy"
)

func Example() {
	ctx := context.Background()
	// A service would more often set Etcd or File.
	a, err := agent.New(ctx, agent.Config{Policies: []policy.Policy{
		{Name: "reports", Rate: policy.Rate{Count: 2, Period: time.Hour}, Burst: 2},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()

	for range 3 {
		permit, err := a.Limiter("reports").Acquire(ctx, agent.Request{})
		if refusal, ok := errors.AsType[*agent.Refusal](err); ok {
			fmt.Println(refusal, "- retry in", refusal.RetryAfter.Round(time.Minute))
			continue
		}
		fmt.Println("admitted")
		permit.Done()
	}
	// Output:
	// admitted
	// admitted
	// request refused by policy reports: rate - retry in 30m0s
}
