// Command llm limits each API key by requests and by tokens. It charges an estimate of the tokens when a
// request arrives, and settles the true count when the answer is complete.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
)

func main() {
	file := flag.String("config.file", "examples/llm/flyball.yaml", "the policy file")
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

// longestAnswer is reserved for each request, in tokens.
const longestAnswer = 400

func routes(a *agent.Agent) http.Handler {
	tokens := a.Limiter("tokens")
	return httplimit.Options{
		Limiters: []*agent.Limiter{a.Limiter("requests"), tokens},
		Adjust: func(r *http.Request, c agent.Claim) agent.Request {
			if c.Limiter == tokens {
				c.Request.Cost = float64(len(strings.Fields(r.FormValue("prompt"))) + longestAnswer)
			}
			return c.Request
		},
	}.Handler(http.HandlerFunc(complete))
}

func complete(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	used := len(strings.Fields(r.FormValue("prompt")))
	for token := range strings.FieldsSeq("a short answer") { // stands for the model
		used++
		fmt.Fprintf(w, "data: %s\n\n", token)
		if err := http.NewResponseController(w).Flush(); err != nil {
			break
		}
	}
	// Only the policy that was given a cost is settled; the request still counts as one.
	httplimit.Settle(w, float64(used))
}
