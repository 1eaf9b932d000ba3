// Command llm guards a model's time to its first token, and limits each API key by requests and by tokens.
// The handler does nothing for that: the middleware reads the answer as it passes.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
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

func routes(a *agent.Agent) http.Handler {
	limiters := []*agent.Limiter{a.Limiter("model"), a.Limiter("requests"), a.Limiter("tokens")}
	return httplimit.Options{Limiters: limiters}.Handler(http.HandlerFunc(complete))
}

// complete stands for a model that speaks OpenAI's chat format.
func complete(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []string{
		`{"choices":[{"delta":{"content":"A short"}}]}`,
		`{"choices":[{"delta":{"content":" answer."}}]}`,
		`{"choices":[],"usage":{"prompt_tokens":96,"completion_tokens":4,"total_tokens":100}}`,
		`[DONE]`,
	} {
		fmt.Fprintf(w, "data: %s\n\n", event)
		if err := http.NewResponseController(w).Flush(); err != nil {
			return
		}
	}
}
