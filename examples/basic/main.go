// Basic is a service with an adaptive limit on one route, and a limit for each API key.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
)

func main() {
	file := flag.String("config.file", "examples/basic/flyball.yaml", "the policy file")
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
	limits := httplimit.Options{Limiters: []*agent.Limiter{a.Limiter("per-user"), a.Limiter("checkout")}}
	mux := http.NewServeMux()
	mux.Handle("/pay", limits.Handler(http.HandlerFunc(pay)))
	mux.Handle("/metrics", promhttp.Handler())
	return mux
}

func pay(w http.ResponseWriter, _ *http.Request) {
	time.Sleep(20 * time.Millisecond) // stands for the work
	fmt.Fprintln(w, "paid")
}
