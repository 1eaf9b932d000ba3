package signals_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/signals"
)

func ExampleScraper() {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `flyball_queue_length{policy="checkout"} 12`)
	}))
	defer agent.Close()

	source, err := signals.NewScraper(signals.ScraperConfig{Targets: []string{agent.URL}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer source.Close()

	policies := []policy.Policy{{Name: "checkout", Adapt: &policy.Adapt{Queue: 100}}}
	for range 20 { // Read gives up on a slow answer after half a second, and has it next time
		if r := source.Read(context.Background(), policies)["checkout"][builtin.Queue]; r.Missing == "" {
			fmt.Println(r.Value)
			break
		}
		time.Sleep(time.Second)
	}
	// Output: 12
}
