package httplimit_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

// sink is a ResponseWriter that costs nothing.
type sink struct{ header http.Header }

func (s sink) Header() http.Header                 { return s.header }
func (sink) WriteHeader(int)                       {}
func (sink) Write(p []byte) (int, error)           { return len(p), nil }
func (sink) WriteString(s string) (int, error)     { return len(s), nil }
func (sink) ReadFrom(src io.Reader) (int64, error) { return io.Copy(io.Discard, src) }

// exchange is a kind of request, with the most that the middleware may allocate for it.
type exchange struct {
	name, policy, body string
	writes, size       int
	allocations        float64
}

func exchanges() []exchange {
	const admits = "rate: 1000000000/s, adapt: {p99: 1m}"
	return []exchange{
		{name: "small", policy: admits, writes: 4, size: 500, allocations: 2},
		{name: "refused", policy: "rate: 0/s", allocations: 4},
		{name: "upload", policy: admits, body: "{}", writes: 1, size: 500, allocations: 4},
		{name: "large", policy: admits, writes: 1, size: 100_000, allocations: 3},
		{name: "pieces", policy: admits, writes: 1000, size: 100, allocations: 3},
	}
}

func (e exchange) prepare(t testing.TB) (serve func()) {
	piece, body := make([]byte, e.size), strings.NewReader(e.body)
	h := httplimit.Handler(agenttest.Limiter(t, e.policy), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = r.Body.Read(piece)
		for range e.writes {
			_, _ = w.Write(piece)
		}
	}))
	w, r := sink{http.Header{}}, httptest.NewRequest(http.MethodPost, "/", body)
	return func() {
		body.Reset(e.body)
		clear(w.header)
		h.ServeHTTP(w, r)
	}
}

func TestHandlerAllocatesLittle(t *testing.T) {
	for _, e := range exchanges() {
		if got := testing.AllocsPerRun(1000, e.prepare(t)); got > e.allocations {
			t.Errorf("%s: %v allocations, want at most %v", e.name, got, e.allocations)
		}
	}
}

func BenchmarkHandler(b *testing.B) {
	for _, e := range exchanges() {
		b.Run(e.name, func(b *testing.B) {
			b.ReportAllocs()
			for serve := e.prepare(b); b.Loop(); {
				serve()
			}
		})
	}
}
