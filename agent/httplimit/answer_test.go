package httplimit_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

const (
	// thousandTokens earns none back during a test.
	thousandTokens = "rate: 1000/d, algorithm: fixed_window, cost: llm_tokens"
	roleOnly       = `{"choices":[{"delta":{"role":"assistant","content":""}}]}`
	oneToken       = `{"choices":[{"delta":{"content":"word"}}]}`
)

func postTo(ctx context.Context, h http.Handler, body io.Reader) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, "/", body))
	return w
}

func sendEvents(w http.ResponseWriter, data ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, d := range data {
		fmt.Fprintf(w, "data: %s\n\n", d)
		_ = http.NewResponseController(w).Flush()
	}
}

func usageOf(tokens int) string { return fmt.Sprintf(`{"usage":{"total_tokens":%d}}`, tokens) }

func wantCharged(t *testing.T, l *agent.Limiter, want float64) {
	t.Helper()
	if got := 1000 - l.Peek(agent.Request{}).Remaining; got < want-1e-3 || got > want+1e-3 {
		t.Errorf("%s is charged %.3f, want %v", l.Name(), got, want)
	}
}

func TestTokensAreSettledFromTheAnswer(t *testing.T) {
	const body, prompt = `{"max_tokens": 50}  `, 5
	for name, c := range map[string]struct {
		serve func(http.ResponseWriter)
		want  float64
	}{
		"Write":       {func(w http.ResponseWriter) { fmt.Fprint(w, usageOf(70)) }, 70},
		"WriteString": {func(w http.ResponseWriter) { _, _ = io.WriteString(w, usageOf(70)) }, 70},
		"ReadFrom":    {func(w http.ResponseWriter) { _, _ = io.CopyN(w, strings.NewReader(usageOf(70)), 99) }, 70},
		"no usage":    {func(w http.ResponseWriter) { sendEvents(w, roleOnly, oneToken, oneToken) }, prompt + 2},
		"a panic":     {func(w http.ResponseWriter) { sendEvents(w, oneToken); panic(http.ErrAbortHandler) }, prompt + 1},
		"an error":    {func(w http.ResponseWriter) { http.Error(w, "no such model", http.StatusNotFound) }, 0},
		"a timeout":   {func(w http.ResponseWriter) { http.Error(w, "", http.StatusGatewayTimeout) }, prompt},
		"an error with usage": {func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, usageOf(70))
		}, 70},
		"the service's own word": {func(w http.ResponseWriter) { httplimit.Settle(w, 3); fmt.Fprint(w, usageOf(70)) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := agenttest.Start(t, "name: requests, rate: 1000/d, burst: 1000", "name: tokens, "+thousandTokens)
				requests, tokens := a.Limiter("requests"), a.Limiter("tokens")
				defer func() {
					if cause := recover(); (cause != nil) != (name == "a panic") {
						t.Errorf("panic: %v", cause)
					}
					wantCharged(t, tokens, c.want)
					wantCharged(t, requests, 1)
				}()
				postTo(t.Context(), httplimit.Options{Limiters: []*agent.Limiter{requests, tokens}}.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					wantCharged(t, tokens, prompt+50)
					c.serve(w)
				})), strings.NewReader(body))
			})
		})
	}
}

func TestOnlyAModelsWorkIsCharged(t *testing.T) {
	const background, word = `{"background":true,"max_output_tokens":300} `, "data: " + oneToken + "\n\n"
	for _, c := range []struct {
		method, path, body, answer string
		want                       float64
	}{
		{"GET", "/v1/responses/resp_1", "", usageOf(70), 0},
		{"GET", "/v1/responses/resp_1?stream=true", "", word, 0},
		{"POST", "/v1/responses/resp_1/cancel", "", usageOf(70), 0},
		{"GET", "/v1/chat/completions/", "{}", usageOf(70), 70},
		{"GET", "/v1beta/models", "", `{"models":[{"description":"quick"}]}`, 0},
		{"GET", "/ask?q=hello", "", usageOf(70), 70},
		{"GET", "/ask?q=hello", "", word, 1},
		{"POST", "/v1/messages/count_tokens", "{}", `{"input_tokens":70}`, 0},
		{"POST", "/v1/messages/count_tokens", "{}", word, 2},
		{"POST", "/v1/responses", background, `{"object":"response","status":"queued","usage":null}`, 11 + 300},
		{"POST", "/v1/responses", background, usageOf(70), 70},
	} {
		t.Run(c.method+" "+c.path, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := agenttest.Limiter(t, thousandTokens)
				httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					if c.answer == word {
						sendEvents(w)
					}
					fmt.Fprint(w, c.answer)
				})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(c.method, c.path, strings.NewReader(c.body)))
				wantCharged(t, l, c.want)
			})
		})
	}
}

func TestParallelRequestsKeepWithinTheTokens(t *testing.T) {
	for body, want := range map[string]int32{`{"max_tokens":300}`: 3, `{"max_tokens":64000}`: 1, `{}`: 1, strings.Repeat("long", 5000): 1} {
		synctest.Test(t, func(t *testing.T) {
			var served atomic.Int32
			l := agenttest.Limiter(t, "rate: 1000/d, cost: llm_tokens")
			h := httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				served.Add(1)
				time.Sleep(time.Millisecond)
				fmt.Fprint(w, usageOf(10))
			}))
			var clients sync.WaitGroup
			for range 20 {
				clients.Go(func() { postTo(t.Context(), h, strings.NewReader(body)) })
			}
			clients.Wait()
			if served.Load() != want {
				t.Errorf("%.20s: %d served, want %d", body, served.Load(), want)
			}
			wantCharged(t, l, float64(10*want))
		})
	}
}

func TestOnlyAStatedBoundMustFitWhatIsLeft(t *testing.T) {
	for body, want := range map[string]int{`{}`: 10, `{"max_tokens":64000}`: 10, `{"max_tokens":450}`: 6} {
		synctest.Test(t, func(t *testing.T) {
			h := httplimit.Handler(agenttest.Limiter(t, thousandTokens), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, usageOf(100))
			}))
			served := 0
			for range 20 {
				if postTo(t.Context(), h, strings.NewReader(body)).Code == http.StatusOK {
					served++
				}
			}
			if served != want {
				t.Errorf("%s: %d served one after another, want %d", body, served, want)
			}
		})
	}
}

func TestAStreamIsChargedAsItGoesAndSettledAtItsLastEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := agenttest.Limiter(t, thousandTokens)
		postTo(t.Context(), httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for range 600 {
				sendEvents(w, oneToken)
			}
			wantCharged(t, l, 512)
			sendEvents(w, usageOf(400), "[DONE]")
			wantCharged(t, l, 400)
		})), strings.NewReader(`{"max_tokens":1}`))
		wantCharged(t, l, 400)
	})
}

func TestASlowUploadIsNotHeldUpAndIsReservedForWhenItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := agenttest.Limiter(t, thousandTokens)
		body, client := io.Pipe()
		start, rest := `{"prompt":"`+strings.Repeat("x", 400), `","max_tokens":50}`
		go func() { _, _ = io.WriteString(client, start) }()
		postTo(t.Context(), httplimit.Handler(l, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			got := make([]byte, len(start))
			_, _ = io.ReadFull(r.Body, got) // before the client sends more
			go func() { _, _ = io.WriteString(client, rest); _ = client.Close() }()
			if more, err := io.ReadAll(r.Body); err != nil || string(got)+string(more) != start+rest {
				t.Errorf("the handler read %q and %q, %v", got, more, err)
			}
			wantCharged(t, l, 108+50)
		})), body)
	})
}

func TestALargeUploadReachesHandlerAndFallbackWhole(t *testing.T) {
	body := strings.Repeat("0123456789", 100_000)
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	l := agenttest.Limiter(t, thousandTokens)
	h := httplimit.Options{Limiters: []*agent.Limiter{l}, Fallback: echo}.Handler(echo)
	for _, reason := range []string{"", "rate"} {
		w := postTo(t.Context(), h, strings.NewReader(body))
		wantResponse(t, w, 200, httplimit.ReasonHeader, reason)
		if w.Body.String() != body {
			t.Errorf("refused for %q: the body changed", reason)
		}
	}
}

func TestOnlyReadableEncodingsAreAskedFor(t *testing.T) {
	for fields, want := range map[string]string{thousandTokens: "gzip", "adapt: {first_token: 1s}": "gzip", "rate: 9/s, cost: 'response_header:C'": "br, gzip"} {
		h := httplimit.Handler(agenttest.Limiter(t, fields), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Asked", r.Header.Get("Accept-Encoding"))
		}))
		wantResponse(t, record(h, "/", "Accept-Encoding", "br, gzip"), 200, "Asked", want)
	}
}

func TestUsageIsReadBeforeAnOuterMiddlewareCompressesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := agenttest.Limiter(t, thousandTokens)
		w := httptest.NewRecorder()
		w.Header().Set("Content-Encoding", "gzip")
		httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, usageOf(70))
		})).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		wantCharged(t, l, 70)
	})
}

func TestAServiceNamesItsCost(t *testing.T) {
	for _, c := range []struct {
		header, trailer string
		want            float64
	}{{"40", "", 40}, {"0", "", 0}, {"40", "2.5", 2.5}, {"", "7", 7}, {"", "", 1}, {"-3", "", 1}, {"NaN", "lots", 1}} {
		synctest.Test(t, func(t *testing.T) {
			a := agenttest.Start(t, "name: requests, rate: 1000/d, burst: 1000", "name: rows, rate: 1000/d, burst: 1000, cost: 'response_header:x-rows'")
			record(httplimit.Options{Limiters: []*agent.Limiter{a.Limiter("requests"), a.Limiter("rows")}}.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("X-Rows", c.header)
				fmt.Fprint(w, "rows")
				if c.trailer != "" {
					w.Header().Set(http.TrailerPrefix+"X-Rows", c.trailer)
				}
			})), "/", "X-Rows", "0")
			wantCharged(t, a.Limiter("rows"), c.want)
			wantCharged(t, a.Limiter("requests"), 1)
		})
	}
}

func TestFirstTokenIsTheFirstContentOfAStream(t *testing.T) {
	for name, c := range map[string]struct {
		status                    int
		contentType, first, later string
		want                      time.Duration
	}{
		"events":       {200, "text/event-stream", ": hello\n\ndata: " + roleOnly + "\n\n", "data: " + oneToken + "\n\n", time.Second},
		"an array":     {200, "application/json", "[", `{"candidates":[{"content":{"parts":[{"text":"a"}]}}]}`, time.Second},
		"plain text":   {200, "text/plain", "", "word", time.Second},
		"not streamed": {200, "application/json", " ", oneToken, 0},
		"an error":     {503, "text/plain", "", "busy", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := agenttest.Limiter(t, "adapt: {first_token: 30s}")
			record(httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", c.contentType)
				w.WriteHeader(c.status)
				for _, piece := range []string{c.first, c.later, c.later} {
					fmt.Fprint(w, piece)
					_ = http.NewResponseController(w).Flush()
					time.Sleep(time.Second)
				}
				if got := l.Stats().InFlight; got != 1 {
					t.Errorf("%s: %d in flight before the end, want 1", name, got)
				}
			})), "/")
			if s := l.Stats(); s.Latency.Sum != c.want.Seconds() || s.InFlight != 0 {
				t.Errorf("%s: a latency of %vs with %d in flight, want %v and 0", name, s.Latency.Sum, s.InFlight, c.want)
			}
		})
	}
}

type hijackable struct{ http.ResponseWriter }

func (hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) { return nil, nil, nil }

func TestOpenWebSocketsDoNotWaitForAFirstToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int32
		l := agenttest.Limiter(t, "adapt: {first_token: 1s}")
		// The guard refuses nothing until it has seen a first token.
		postTo(t.Context(), httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(100 * time.Millisecond)
			sendEvents(w, oneToken)
		})), nil)
		h := httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _, _ = http.NewResponseController(w).Hijack()
			open.Add(1)
			<-t.Context().Done()
		}))
		for range 100 {
			go h.ServeHTTP(hijackable{httptest.NewRecorder()}, httptest.NewRequest(http.MethodGet, "/", nil))
			time.Sleep(time.Second)
		}
		if open.Load() != 100 {
			t.Errorf("%d of 100 were admitted", open.Load())
		}
	})
}

func TestACancelledStreamFreesItsPlaceBeforeItsHandlerReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := agenttest.Limiter(t, "adapt: {first_token: 30s}")
		ctx, leave := context.WithCancel(t.Context())
		postTo(ctx, httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			sendEvents(w, oneToken)
			leave()
			synctest.Wait()
			if got := l.Stats().InFlight; got != 0 {
				t.Errorf("%d in flight, want 0", got)
			}
		})), nil)
	})
}

// Were they taken for answers that are not streamed, the guard would conclude that it has nothing to steer by.
func TestTimeoutsDoNotOpenAFirstTokenGuard(t *testing.T) {
	for name, status := range map[string]int{"the server times out": http.StatusGatewayTimeout, "the client leaves": 0} {
		synctest.Test(t, func(t *testing.T) {
			l := agenttest.Limiter(t, "adapt: {first_token: 1s}")
			for range 200 {
				postTo(t.Context(), httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					time.Sleep(100 * time.Millisecond)
					sendEvents(w, oneToken)
				})), nil)
			}
			var admitted atomic.Int32
			stalled := httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				admitted.Add(1)
				if status == 0 {
					<-r.Context().Done()
					return
				}
				time.Sleep(4 * time.Second)
				w.WriteHeader(status)
			}))
			const offered = 6000
			var clients sync.WaitGroup
			for range offered {
				clients.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
					defer cancel()
					postTo(ctx, stalled, nil)
				})
				time.Sleep(50 * time.Millisecond)
			}
			clients.Wait()
			if admitted.Load() > offered/4 {
				t.Errorf("%s: %d of %d were sent to a server that answers none", name, admitted.Load(), offered)
			}
		})
	}
}
