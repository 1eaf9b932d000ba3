package proxy

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
)

// way is how a client reaches a service.
type way struct {
	name           string
	proxied, http2 bool
}

// everyWay runs a test on virtual time and in-memory connections, through the middleware and
// through the proxy, which must treat a client alike.
func everyWay(t *testing.T, test func(*testing.T, way)) {
	for _, w := range []way{{"middleware", false, false}, {"middleware-h2", false, true}, {"proxy", true, false}, {"proxy-h2", true, true}} {
		t.Run(w.name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, w) }) })
	}
}

// site is a limited service, as its clients see it.
type site struct {
	t       *testing.T
	client  *http.Client
	limiter *agent.Limiter
}

// socketBytes is what a connection holds before its writer waits.
const socketBytes = 64 << 10

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

func serveInMemory(t *testing.T, server *http.Server) dialer {
	// Go 1.26's race detector crashes if two threads in one bubble set timers that are already
	// due, and net/http sets a past deadline after every request. It still finds races on one thread.
	threads := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(threads) })

	port := bufconn.Listen(socketBytes)
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(port) }()
	t.Cleanup(func() {
		_ = server.Close()
		time.Sleep(time.Minute) // for handlers to finish
	})
	return func(ctx context.Context, _, _ string) (net.Conn, error) { return port.DialContext(ctx) }
}

func proxyInMemory(t *testing.T, a *agent.Agent, upstream dialer) *Proxy {
	p := New(a, testConfig("http://service.test", Config{Policies: []string{"p"}}))
	p.upstream.timed.usual.DialContext = upstream
	t.Cleanup(p.upstream.closeIdle)
	return p
}

func (w way) open(t *testing.T, fields string, service http.HandlerFunc) *site {
	a := newAgent(t, "[{name: p, scope: instance, "+fields+"}]")
	front := httplimit.Handler(a.Limiter("p"), service)
	if w.proxied {
		front = proxyInMemory(t, a, serveInMemory(t, &http.Server{Handler: service}))
	}
	transport := &http.Transport{
		DialContext: serveInMemory(t, &http.Server{Handler: front}), MaxIdleConnsPerHost: 1000,
		Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: socketBytes},
	}
	transport.Protocols.SetHTTP1(!w.http2)
	transport.Protocols.SetUnencryptedHTTP2(w.http2)
	t.Cleanup(transport.CloseIdleConnections)
	return &site{t, &http.Client{Transport: transport}, a.Limiter("p")}
}

// paced reads at most a piece at a time, and waits before each.
type paced struct {
	io.Reader
	piece int
	gap   time.Duration
}

func (p paced) Read(b []byte) (int, error) {
	time.Sleep(p.gap)
	return p.Reader.Read(b[:min(len(b), p.piece)])
}

// call returns the status, or zero if the whole answer did not come. It reads the answer in
// pieces of 16 KiB, with a gap before each.
func (s *site) call(path string, body io.Reader, gap time.Duration) int {
	r, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, "http://site.test"+path, body)
	resp, err := s.client.Do(r)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	for err == nil {
		_, err = io.CopyN(io.Discard, resp.Body, 16<<10)
		if err == nil {
			time.Sleep(gap)
		}
	}
	if err != io.EOF { //nolint:errorlint // io.CopyN returns it bare
		return 0
	}
	return resp.StatusCode
}

func (s *site) quick() int { return s.call("/", nil, 0) }

// outcome is what a run of calls saw.
type outcome struct {
	calls  int
	served []time.Duration // the latencies of those that got a 200, in order of size
}

func (o outcome) p99() time.Duration { return o.served[len(o.served)*99/100] }

// offer makes calls at random times whatever the answers, and waits for them all.
func offer(perSecond float64, span time.Duration, call func() int) (o outcome) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	random := rand.New(rand.NewPCG(uint64(perSecond), 1))
	for start := time.Now(); time.Since(start) < span; o.calls++ {
		calls.Go(func() {
			began := time.Now()
			if call() == http.StatusOK {
				mu.Lock()
				defer mu.Unlock()
				o.served = append(o.served, time.Since(began))
			}
		})
		time.Sleep(time.Duration(random.ExpFloat64() / perSecond * float64(time.Second)))
	}
	calls.Wait()
	slices.Sort(o.served)
	return o
}
