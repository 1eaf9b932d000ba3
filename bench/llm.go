package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/bench/internal/scope"
)

// chatEvent is as OpenAI sends one token.
const chatEvent = `data: {"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk","created":1790000000,` +
	`"model":"model-2026-01-01","service_tier":"default","system_fingerprint":"fp_0123456789",` +
	`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}` + "\n\n"

// llmRows time one event of a stream through the middleware. The baseline's policy does not read it.
func llmRows() []row {
	under := func(t *scope.T, fields string) func(*scope.T) float64 {
		l, event := embed(t, ampleRate+", scope: instance"+fields), []byte(chatEvent)
		return nsPerOp(func(b *testing.B) {
			httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				for b.Loop() {
					_, _ = w.Write(event)
				}
			})).ServeHTTP(&headerSink{header: http.Header{}}, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("{}")))
		})
	}
	return []row{{name: "Reading an LLM stream's usage, each event", unit: "ns", bound: 100_000, setup: func(t *scope.T) []contender {
		return []contender{{"flyball", under(t, ", cost: llm_tokens")}, {"with no cost", under(t, "")}}
	}}}
}
