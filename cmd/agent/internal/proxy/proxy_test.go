package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

func newAgent(t testing.TB, list string) *agent.Agent {
	t.Helper()
	policies, err := policy.Parse("test", []byte("policies: "+list))
	if err != nil {
		t.Fatal(err)
	}
	a, err := agent.New(t.Context(), agent.Config{Policies: policies, Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	return a
}

func testConfig(upstream string, c Config) Config {
	c.Upstream, _ = url.Parse(upstream)
	c.Timeout, c.Log = cmp.Or(c.Timeout, time.Minute), slog.New(slog.DiscardHandler)
	return c
}

// guarded has a target that no test misses by accident.
const guarded = "rate: 1000/s, adapt: {p99: 30s}"

// front is a running proxy with one policy.
type front struct {
	*testing.T
	addr, url string
	proxy     *Proxy
	limiter   *agent.Limiter
	terminate func()
	stopped   chan struct{}
}

func startFront(t *testing.T, fields, upstream string, c Config, secure *tls.Config) *front {
	t.Helper()
	a := newAgent(t, "[{name: p, "+fields+"}]")
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c.Policies = []string{"p"}
	ctx, terminate := context.WithCancel(t.Context())
	f := &front{t, port.Addr().String(), "http://" + port.Addr().String(), New(a, testConfig(upstream, c)), a.Limiter("p"), terminate, make(chan struct{})}
	go func() {
		defer close(f.stopped)
		if err := f.proxy.Serve(ctx, port, secure); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-f.stopped })
	return f
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// send writes raw text on a new connection.
func (f *front) send(text string) net.Conn {
	f.Helper()
	conn, err := net.Dial("tcp", f.addr)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, text) // a refusal may close the connection first
	return conn
}

func (f *front) read(conn net.Conn) (status int, body string) {
	f.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		f.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func get(path string, header ...string) string {
	return "GET " + path + " HTTP/1.1\r\n" + strings.Join(append(header, "Host: shop.example"), "\r\n") + "\r\n\r\n"
}

// expectTimed waits until the proxy is idle, and checks how many requests entered the latency signal.
func (f *front) expectTimed(want uint64) {
	f.Helper()
	testserver.Eventually(f, "the proxy is idle", func() bool { return f.proxy.active.Load() == 0 })
	s := f.limiter.Stats()
	if timed(s) != want || s.InFlight != 0 {
		f.Errorf("%d timed, want %d; %d in flight", timed(s), want, s.InFlight)
	}
}

func timed(s limiter.Stats) (total uint64) {
	for _, n := range s.Latency.Counts {
		total += n
	}
	return total
}

func TestForwardingHeaders(t *testing.T) {
	upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, r.RequestURI)
		for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Accept-Encoding", "Upgrade"} {
			fmt.Fprint(w, "|", r.Header.Get(name))
		}
	})
	for trusted, want := range map[string]string{
		"10.0.0.0/8":  "shop.example/base/a%2Fb?q=1|127.0.0.1|shop.example|http|||",
		"127.0.0.0/8": "shop.example/base/a%2Fb?q=1|192.0.2.1, 192.0.2.2, 127.0.0.1|edge.example|https|192.0.2.1||",
	} {
		f := startFront(t, guarded, upstream+"/base", Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix(trusted)}}, nil)
		_, got := f.read(f.send(get("/a%2Fb?q=1", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-For: 192.0.2.2", "X-Forwarded-Host: edge.example",
			"X-Forwarded-Proto: https", "X-Real-Ip: 192.0.2.1", "Connection: Upgrade", "Upgrade: h2c")))
		if got != want {
			t.Errorf("trusting %s:\n got %s\nwant %s", trusted, got, want)
		}
		f.expectTimed(1)
	}
}

func TestBadRequestsGetA4xx(t *testing.T) {
	upstream := serve(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	f := startFront(t, guarded, upstream, Config{MaxBodyBytes: 10, Timeout: time.Second}, nil)
	const post = "POST / HTTP/1.1\r\nHost: x\r\n"
	for request, want := range map[string]int{
		"this is not HTTP at all\r\n\r\n": 400,
		get("/%zz"):                       400,
		get("mailto:x"):                   400,
		get("/", "Connection: Upgrade", "Upgrade: é"):                            400,
		get("/", "Big: "+strings.Repeat("x", 80_000)):                            431,
		"CONNECT " + f.addr + " HTTP/1.1\r\nHost: x\r\n\r\n":                     405,
		post + "Content-Length: 1000000\r\n\r\n":                                 413,
		post + "Transfer-Encoding: chunked\r\n\r\nb\r\n12345678901\r\n0\r\n\r\n": 413,
		post + "Transfer-Encoding: chunked\r\n\r\nzz\r\n":                        400,
		post + "Content-Length: 5\r\n\r\n12":                                     408,
	} {
		if got, _ := f.read(f.send(request)); got != want {
			t.Errorf("%.80q: got %d, want %d", request, got, want)
		}
	}
	f.expectTimed(0)
}

func TestRefusalDoesNotWaitForEverForABody(t *testing.T) {
	f := startFront(t, "rate: 0/s", "http://"+testserver.FreeAddr(t), Config{Timeout: 50 * time.Millisecond}, nil)
	if got, _ := f.read(f.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\n\r\n12")); got != 429 {
		t.Errorf("got %d", got)
	}
}

func TestOnlySlowFailuresAreTimed(t *testing.T) {
	upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	for _, c := range []struct {
		upstream, path string
		timeout        time.Duration
		status         int
		timed          uint64
	}{
		{"http://" + testserver.FreeAddr(t), "/", 0, 502, 0},
		{upstream, "/", 0, 503, 0},
		{upstream, "/hang", 50 * time.Millisecond, 504, 1},
		{strings.Replace(upstream, "http", "h2c", 1), "/hang", 50 * time.Millisecond, 504, 1},
	} {
		f := startFront(t, guarded, c.upstream, Config{Timeout: c.timeout}, nil)
		if got, _ := f.read(f.send(get(c.path))); got != c.status {
			t.Errorf("%+v: got %d", c, got)
		}
		f.expectTimed(c.timed)
	}
}

func TestClientThatGivesUpKeepsItsPlace(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	f := startFront(t, "concurrency: 1, scope: instance", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		arrived <- struct{}{}
		<-release
		fmt.Fprint(w, strings.Repeat("x", 200_000))
	}), Config{}, nil)
	conn := f.send(get("/"))
	<-arrived
	conn.Close()
	for range 20 {
		if got, _ := f.read(f.send(get("/"))); got != 429 {
			t.Fatalf("got %d while the upstream is still busy", got)
		}
	}
	close(release)
	f.expectTimed(1)
}

func TestStreamsAreNotTimed(t *testing.T) {
	for _, path := range []string{"/events", "/chunks", "/poll"} {
		t.Run(path, func(t *testing.T) {
			arrived, ended := make(chan struct{}), make(chan struct{})
			f := startFront(t, guarded, serve(t, func(w http.ResponseWriter, r *http.Request) {
				if path == "/events" {
					w.Header().Set("Content-Type", "text/event-stream")
				}
				if path != "/poll" {
					fmt.Fprint(w, "data: first\n\n")
					_ = http.NewResponseController(w).Flush()
				}
				close(arrived)
				<-r.Context().Done()
				close(ended)
			}), Config{Routes: []routes.Route{{Path: "/poll", Policies: []string{"p"}, Stream: true}}}, nil)
			conn := f.send(get(path))
			<-arrived
			for lines := bufio.NewScanner(conn); path != "/poll" && lines.Text() != "data: first"; {
				if !lines.Scan() {
					t.Fatal("the first event never came")
				}
			}
			testserver.Eventually(t, "the stream gives up its place", func() bool { return f.limiter.Stats().InFlight == 0 })
			conn.Close()
			<-ended
			f.expectTimed(0)
		})
	}
}

func TestClientThatStopsReadingIsCutOff(t *testing.T) {
	testkit.Slow(t)
	ended := make(chan struct{})
	f := startFront(t, guarded, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		defer close(ended)
		for piece := make([]byte, 64<<10); ; {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
	}), Config{Timeout: 2 * time.Second}, nil)
	f.send(get("/"))
	<-ended
	testserver.Eventually(t, "the proxy is idle", func() bool { return f.proxy.active.Load() == 0 })
	if s := f.limiter.Stats(); s.InFlight != 0 || s.Latency.Sum >= 2 {
		t.Errorf("%d in flight, and %vs of latency, which should leave out the wait for the client", s.InFlight, s.Latency.Sum)
	}
}

func TestWebSocketLastsThroughTheDrain(t *testing.T) {
	testkit.Slow(t)
	f := startFront(t, guarded, serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
		_, _ = io.Copy(conn, conn)
	}), Config{DrainTimeout: 3 * time.Second}, nil)
	conn := f.send(get("/", "Connection: Upgrade", "Upgrade: websocket"))
	if got, _ := f.read(conn); got != 101 || f.limiter.Stats().InFlight != 0 {
		t.Fatalf("got %d, with %d in flight", got, f.limiter.Stats().InFlight)
	}
	f.terminate()
	testserver.Eventually(t, "the proxy stops accepting", func() bool { return !testserver.Listens(f.addr)() })
	fmt.Fprint(conn, "ping")
	if echo, err := io.ReadAll(conn); string(echo) != "ping" || err != nil {
		t.Errorf("got %q, %v; want the echo, and then the end of the connection", echo, err)
	}
	f.expectTimed(0)
}

func TestGRPC(t *testing.T) {
	for scheme, secure := range map[string]*tls.Config{"http": nil, "https": testserver.NewCerts(t).TLS()} {
		t.Run(scheme, func(t *testing.T) {
			creds := insecure.NewCredentials()
			if secure != nil {
				creds = credentials.NewTLS(secure)
			}
			port, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			server, service := grpc.NewServer(grpc.Creds(creds)), health.NewServer()
			healthpb.RegisterHealthServer(server, service)
			testpb.RegisterTestServiceServer(server, testpb.UnimplementedTestServiceServer{})
			go func() { _ = server.Serve(port) }()
			defer server.Stop()
			f := startFront(t, "rate: 1/h", scheme+"://"+port.Addr().String(), Config{UpstreamTLS: secure}, secure.Clone())
			conn, err := grpc.NewClient(f.addr, grpc.WithTransportCredentials(creds))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			client := healthpb.NewHealthClient(conn)

			watch, err := client.Watch(t.Context(), &healthpb.HealthCheckRequest{})
			for _, want := range []healthpb.HealthCheckResponse_ServingStatus{healthpb.HealthCheckResponse_SERVING, healthpb.HealthCheckResponse_NOT_SERVING} {
				if err != nil {
					t.Fatal(err)
				}
				if got, err := watch.Recv(); got.GetStatus() != want {
					t.Fatalf("stream: got %v, %v", got, err)
				}
				service.SetServingStatus("", healthpb.HealthCheckResponse_NOT_SERVING)
			}
			var trailer metadata.MD
			for _, want := range []codes.Code{codes.Unimplemented, codes.ResourceExhausted} {
				_, err := testpb.NewTestServiceClient(conn).EmptyCall(t.Context(), &testpb.Empty{}, grpc.Trailer(&trailer))
				if status.Code(err) != want {
					t.Errorf("got %v, want %v", err, want)
				}
			}
			if len(trailer.Get("grpc-retry-pushback-ms")) != 1 {
				t.Errorf("no pushback in %v", trailer)
			}
			for method, want := range map[string]codes.Code{
				"Check": codes.OK, "List": codes.OK, "Check/": codes.ResourceExhausted, "Check?x": codes.ResourceExhausted, "Other": codes.ResourceExhausted,
			} {
				err := conn.Invoke(t.Context(), "/grpc.health.v1.Health/"+method, &testpb.Empty{}, &testpb.Empty{})
				if status.Code(err) != want {
					t.Errorf("%s with the allowance spent: got %v, want %v", method, err, want)
				}
			}
		})
	}
}
