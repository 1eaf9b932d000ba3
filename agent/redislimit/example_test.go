package redislimit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
)

func Example() {
	ctx := context.Background()
	redis, err := redislimit.New(ctx, redislimit.Config{URL: "redis://localhost:6379"})
	if err != nil {
		log.Fatal(err)
	}
	defer redis.Close()
	a, err := agent.New(ctx, agent.Config{File: "flyball.yaml", Redis: redis})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()

	fmt.Println(a.Limiter("login").AllowKey("ann"))
}
