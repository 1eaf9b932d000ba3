package limiter_test

import (
	"fmt"
	"log"
	"time"

	"github.com/flyball/flyball/limiter"
)

func Example() {
	l, err := limiter.New(limiter.Params{Rule: limiter.Rule{Rate: 10, Burst: 2}}, 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(l.Allow(0), l.Allow(0), l.Allow(0))

	v := l.Check(limiter.Request{}, 40*time.Millisecond)
	fmt.Println(v.Reason, v.Wait.Round(time.Millisecond))
	// Output:
	// true true false
	// rate 60ms
}
