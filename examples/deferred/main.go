// Deferred puts off work that is not urgent while the service is busy, and does it when there is room.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
)

func main() {
	file := flag.String("config.file", "examples/deferred/flyball.yaml", "the policy file")
	addr := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	flag.Parse()

	a, err := agent.New(context.Background(), agent.Config{File: *file})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()
	backlog := make(chan string, 1000) // a real service would use a durable queue
	go drain(a.Limiter("mail"), backlog)
	server := &http.Server{Addr: *addr, Handler: routes(a, backlog), ReadHeaderTimeout: 5 * time.Second}
	log.Print(server.ListenAndServe())
}

func routes(a *agent.Agent, backlog chan<- string) http.Handler {
	now := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		send(r.FormValue("to"))
		fmt.Fprintln(w, "sent")
	})
	later := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case backlog <- r.FormValue("to"):
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprintln(w, "deferred")
		default:
			http.Error(w, "the backlog is full", http.StatusTooManyRequests)
		}
	})
	mail := []*agent.Limiter{a.Limiter("mail")}
	mux := http.NewServeMux()
	mux.Handle("/password-reset", httplimit.Options{Limiters: mail, Adjust: at(agent.Critical)}.Handler(now))
	mux.Handle("/newsletter", httplimit.Options{Limiters: mail, Adjust: at(agent.Low), Fallback: later}.Handler(now))
	return mux
}

func at(priority agent.Priority) func(*http.Request, agent.Claim) agent.Request {
	return func(_ *http.Request, c agent.Claim) agent.Request {
		c.Request.Priority = priority
		return c.Request
	}
}

// drain sends the backlog under the same policy, at a priority that leaves room for urgent mail.
func drain(mail *agent.Limiter, backlog <-chan string) {
	for to := range backlog {
		for {
			permit, err := mail.Acquire(context.Background(), agent.Request{Priority: agent.Low})
			refusal, refused := errors.AsType[*agent.Refusal](err)
			if !refused {
				send(to)
				permit.Done()
				break
			}
			time.Sleep(min(max(refusal.RetryAfter, 10*time.Millisecond), time.Minute))
		}
	}
}

func send(to string) { log.Printf("mail to %q", to) }
