package proxy

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/testserver"
)

const (
	countsTokens = "rate: 1/d, burst: 1000, cost: llm_tokens, adapt: {first_token: 30s}"
	// chatPost has a prompt of 5 tokens.
	chatPost = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 18\r\n\r\n" + `{"max_tokens":100}`
)

func (f *front) expectCharged(want float64) {
	f.Helper()
	if got := math.Round(1000 - f.limiter.Peek(agent.Request{}).Remaining); got != want {
		f.Errorf("%v charged, want %v", got, want)
	}
}

func TestAClientThatLeavesCancelsTheModelAndPaysForWhatPassed(t *testing.T) {
	for _, tokens := range []int{0, 3} {
		working, cancelled := make(chan struct{}), make(chan struct{})
		f := startFront(t, countsTokens, serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			for range tokens {
				fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"word"}}]}`+"\n\n")
				_ = http.NewResponseController(w).Flush()
			}
			close(working)
			<-r.Context().Done()
			close(cancelled)
		}), Config{}, nil)
		conn := f.send(chatPost)
		<-working
		for lines, seen := bufio.NewScanner(conn), 0; seen < tokens && lines.Scan(); {
			seen += strings.Count(lines.Text(), "word")
		}
		f.expectCharged(5 + 100)
		if got := f.limiter.Stats().InFlight; got != 1 {
			t.Errorf("%d in flight, want 1", got)
		}
		conn.Close()
		<-cancelled
		f.expectTimed(uint64(min(tokens, 1)))
		f.expectCharged(float64(5 + tokens))
	}
}

func TestFailuresCostNoTokensAndAStalledBodyEnds(t *testing.T) {
	stalled := strings.TrimSuffix(chatPost, "}")
	reads := serve(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	for _, c := range []struct {
		upstream, request string
		want              int
	}{{"http://" + testserver.FreeAddr(t), chatPost, 502}, {"http://" + testserver.FreeAddr(t), stalled, 502}, {reads, stalled, 408}} {
		f := startFront(t, countsTokens, c.upstream, Config{Timeout: time.Second}, nil)
		if got, _ := f.read(f.send(c.request)); got != c.want {
			t.Errorf("got %d, want %d", got, c.want)
		}
		f.expectTimed(0)
		if c.want == http.StatusBadGateway {
			f.expectCharged(0)
		}
	}
	f := startFront(t, "rate: 0/s, cost: llm_tokens", reads, Config{Timeout: 200 * time.Millisecond}, nil)
	if got, _ := f.read(f.send(stalled)); got != http.StatusTooManyRequests {
		t.Errorf("got %d, want 429", got)
	}
}

func TestAnUpstreamNamesItsCostInATrailer(t *testing.T) {
	f := startFront(t, "rate: 1/d, burst: 1000, cost: 'response_header:X-Rows'", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "X-Rows")
		fmt.Fprint(w, "rows")
		w.Header().Set("X-Rows", "70")
	}), Config{}, nil)
	f.read(f.send(get("/")))
	f.expectTimed(1)
	f.expectCharged(70)
}
