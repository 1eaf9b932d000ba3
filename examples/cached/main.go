// Cached answers refused requests with the last good response instead of a 429.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
)

func main() {
	file := flag.String("config.file", "examples/cached/flyball.yaml", "the policy file")
	addr := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	flag.Parse()

	a, err := agent.New(context.Background(), agent.Config{File: *file})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()
	server := &http.Server{Addr: *addr, Handler: routes(a), ReadHeaderTimeout: 5 * time.Second}
	log.Print(server.ListenAndServe())
}

func routes(a *agent.Agent) http.Handler {
	var last atomic.Pointer[string]
	fresh := func(w http.ResponseWriter, _ *http.Request) {
		prices := "prices at " + time.Now().Format(time.TimeOnly) // stands for a costly query
		last.Store(&prices)
		fmt.Fprintln(w, prices)
	}
	stale := func(w http.ResponseWriter, r *http.Request) {
		prices := last.Load()
		if prices == nil {
			http.Error(w, httplimit.RefusalFrom(r).Error(), http.StatusTooManyRequests)
			return
		}
		fmt.Fprintln(w, *prices, "(cached)")
	}
	return httplimit.Options{
		Limiters: []*agent.Limiter{a.Limiter("prices")},
		Fallback: http.HandlerFunc(stale),
	}.Handler(http.HandlerFunc(fresh))
}
