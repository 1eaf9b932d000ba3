package httplimit_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
	"github.com/flyball/flyball/internal/testserver"
)

func answerOK() http.Handler { return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}) }

// record takes headers as name, value, name, value.
func record(h http.Handler, target string, headers ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

func wantResponse(t *testing.T, w *httptest.ResponseRecorder, code int, headers ...string) {
	t.Helper()
	if w.Code != code {
		t.Errorf("status %d, want %d", w.Code, code)
	}
	for i := 0; i < len(headers); i += 2 {
		if got := strings.Join(w.Header().Values(headers[i]), ", "); got != headers[i+1] {
			t.Errorf("%s: %s, want %s", headers[i], got, headers[i+1])
		}
	}
}

func listen(t *testing.T, h http.Handler) string {
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func send(ctx context.Context, target string, header http.Header) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	r.Header, r.Close = header, true
	return http.DefaultClient.Do(r)
}

// statusOf is zero if the request fails.
func statusOf(ctx context.Context, target string, header http.Header) int {
	resp, err := send(ctx, target, header)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func awaitInFlight(t *testing.T, l *agent.Limiter, want int) {
	t.Helper()
	testserver.Eventually(t, fmt.Sprint(want, " in flight"), func() bool { return l.Stats().InFlight == want })
}

func TestHandlerSendsATrueRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := httplimit.Handler(agenttest.Start(t, "name: api, rate: 6/m, burst: 2").Limiter("api"), answerOK())
		wantResponse(t, record(h, "/"), 200, "RateLimit-Policy", `"api";q=6;w=60`, "RateLimit", `"api";r=1;t=10`, "Retry-After", "")
		wantResponse(t, record(h, "/"), 200, "RateLimit", `"api";r=0;t=20`)
		time.Sleep(1500 * time.Millisecond)
		wantResponse(t, record(h, "/"), 429, "Retry-After", "9", "RateLimit", `"api";r=0;t=9`, httplimit.ReasonHeader, "rate")
		time.Sleep(8 * time.Second)
		wantResponse(t, record(h, "/"), 429, "Retry-After", "1")
		time.Sleep(time.Second)
		wantResponse(t, record(h, "/"), 200)
	})
}

func TestHandlerHeadersFollowTheRuleThatApplies(t *testing.T) {
	a := agenttest.Start(t, "name: trial, rate: 0/s, mode: shadow", "name: closed, rate: 0/s", "name: slow, rate: 0.1/s",
		"name: guard, adapt: {p99: 1s}", "name: bounded, adapt: {p99: 1s, max_rate: 100/m}",
		"name: api, rate: 1/m, key: 'query:k', scope: instance, exceptions: [{key: a, exempt: true}, {key: b, block: true}, {key: c, rate: 2/s}]")
	for name, want := range map[string][]string{
		"trial": {"RateLimit", ""}, "none": {"RateLimit", ""}, "guard": {"RateLimit", "", "RateLimit-Policy", ""},
		"slow": {"RateLimit-Policy", `"slow";q=1;w=10`}, "bounded": {"RateLimit-Policy", `"bounded";q=100;w=60`},
	} {
		wantResponse(t, record(httplimit.Handler(a.Limiter(name), answerOK()), "/"), 200, want...)
	}
	wantResponse(t, record(httplimit.Handler(a.Limiter("closed"), answerOK()), "/"), 429, "Retry-After", "60")
	h := httplimit.Handler(a.Limiter("api"), answerOK())
	wantResponse(t, record(h, "/?k=a"), 200, "RateLimit", "")
	wantResponse(t, record(h, "/?k=b"), 429, httplimit.ReasonHeader, "blocked")
	wantResponse(t, record(h, "/?k=c"), 200, "RateLimit-Policy", `"api";q=120;w=60`)
	wantResponse(t, record(h, "/?k=d"), 200, "RateLimit-Policy", `"api";q=1;w=60`)
}

func TestHandlerMissingKeysShareOneAllowance(t *testing.T) {
	h := httplimit.Handler(agenttest.Start(t, "name: p, rate: 1/h, key: 'header:x-api-key', scope: instance").Limiter("p"), answerOK())
	wantResponse(t, record(h, "/"), 200)
	wantResponse(t, record(h, "/", "X-Api-Key", ""), 429)
	wantResponse(t, record(h, "/", "X-Api-Key", "secret"), 200)
	if w := record(h, "/", "X-Api-Key", "secret"); w.Code != 429 || strings.Contains(fmt.Sprint(w.Header(), w.Body), "secret") {
		t.Errorf("got %d %v %s", w.Code, w.Header(), w.Body)
	}
}

// The service may read the last value, so a new first one must not bring a new allowance.
func TestHandlerKeysThatDisagreeShareOneAllowance(t *testing.T) {
	a := agenttest.Start(t, "name: h, rate: 1/h, key: 'header:K', scope: instance", "name: q, rate: 1/h, key: 'query:k', scope: instance")
	for _, name := range []string{"h", "q"} {
		h := httplimit.Handler(a.Limiter(name), answerOK())
		send := func(first, last string) *httptest.ResponseRecorder {
			return record(h, "/?k="+first+"&k="+last, "K", first, "K", last)
		}
		wantResponse(t, send("decoy1", "ann"), 200)
		wantResponse(t, send("decoy2", "ann"), 429)
		wantResponse(t, send("bob", "bob"), 200)
		wantResponse(t, record(h, "/?k=bob", "K", "bob"), 429)
	}
}

func TestRequestReadsThePolicysSources(t *testing.T) {
	a := agenttest.Start(t, "name: plain, rate: 1/s",
		"name: p, rate: 1/s, key: path, scope: instance, tenant: 'header:Host', priority: 'header:X-Priority'")
	r := httptest.NewRequest(http.MethodGet, "http://Acme.test//a/./b/", nil)
	r.Header.Set("X-Priority", "Critical")
	own := r.WithContext(agent.WithTenant(agent.WithPriority(r.Context(), agent.Normal), "own"))
	for _, c := range [][2]agent.Request{
		{httplimit.Request(a.Limiter("plain"), r), {}},
		{httplimit.Request(a.Limiter("p"), r), {Key: "/a/b", Tenant: "acme.test", Priority: agent.Critical}},
		{httplimit.Request(a.Limiter("p"), own), {Key: "/a/b", Tenant: "own"}},
	} {
		if c[0] != c[1] {
			t.Errorf("got %+v, want %+v", c[0], c[1])
		}
	}
}

func TestHandlerFollowsAChangeOfKeyAndRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "flyball.yaml")
		write := func(fields string) {
			if err := os.WriteFile(file, []byte("policies: [{name: p, scope: instance, "+fields+"}]"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write("rate: 1/h, key: path")
		h := httplimit.Handler(agenttest.StartConfig(t, agent.Config{File: file}).Limiter("p"), answerOK())
		wantResponse(t, record(h, "/a?k=1"), 200, "RateLimit-Policy", `"p";q=1;w=3600`)
		wantResponse(t, record(h, "/a?k=2"), 429)
		write("rate: 1/m, key: 'query:k'")
		time.Sleep(5 * time.Second)
		wantResponse(t, record(h, "/a?k=2"), 200, "RateLimit-Policy", `"p";q=1;w=60`)
		wantResponse(t, record(h, "/b?k=2"), 429)
	})
}

func TestHandlerIgnoresAForgedForwardedFor(t *testing.T) {
	// The proxy is told that its client is remote, since both are really on loopback.
	const perIP = "rate: 5/h, burst: 5, key: ip, scope: instance"
	a := agenttest.Start(t, "name: direct, "+perIP, "name: proxied, trusted_proxies: [127.0.0.1/32], "+perIP)
	backend, _ := url.Parse(listen(t, httplimit.Handler(a.Limiter("proxied"), answerOK())))
	proxy := httputil.NewSingleHostReverseProxy(backend)
	for _, target := range []string{
		listen(t, httplimit.Handler(a.Limiter("direct"), answerOK())),
		listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.RemoteAddr = "192.0.2.7:4000"
			proxy.ServeHTTP(w, r)
		})),
	} {
		admitted := 0
		for i := range 20 {
			if statusOf(t.Context(), target, http.Header{"X-Forwarded-For": {fmt.Sprint("198.51.100.", i)}}) == 200 {
				admitted++
			}
		}
		if admitted != 5 {
			t.Errorf("admitted %d, want 5", admitted)
		}
	}
	if a.Limiter("proxied").AllowKey("192.0.2.7") {
		t.Error("the proxy was charged in place of its client")
	}
}

func TestHandlerWithSeveralPoliciesAFallbackAndATrueCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := agenttest.Start(t, "name: outer, rate: 9/s", "name: calls, rate: 10/s", "name: tokens, rate: 100/s")
		calls, tokens := a.Limiter("calls"), a.Limiter("tokens")
		h := httplimit.Handler(a.Limiter("outer"), httplimit.Options{
			Limiters: []*agent.Limiter{calls, tokens},
			Adjust: func(_ *http.Request, c agent.Claim) agent.Request {
				if c.Limiter == tokens {
					c.Request.Cost = 10
				}
				return c.Request
			},
			Fallback: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Refused-By", httplimit.RefusalFrom(r).Policy)
				w.WriteHeader(http.StatusAccepted)
			}),
		}.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !httplimit.Settle(w, 300) || httplimit.RefusalFrom(r) != nil {
				t.Error("not seen as admitted")
			}
		})))
		wantResponse(t, record(h, "/"), 200, "RateLimit", `"outer";r=8;t=1, "calls";r=9;t=1, "tokens";r=90;t=1`)
		wantResponse(t, record(h, "/"), 202, "Refused-By", "tokens", "Retry-After", "3")
		if got := calls.Stats().Cost[agent.Admitted]; got != 1 {
			t.Errorf("calls was charged %v, want 1", got)
		}
	})
}

func TestAWriterKeptTooLongCannotTouchALaterRequest(t *testing.T) {
	l := agenttest.Limiter(t, "rate: 100/h, burst: 100, adapt: {p99: 1m}")
	var earlier http.ResponseWriter
	h := httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if earlier != nil {
			httplimit.Stream(earlier)
			if httplimit.Settle(earlier, 50) || l.Stats().InFlight != 1 {
				t.Error("the ended request was settled, or this one was ended")
			}
		}
		earlier = w
	}))
	for range 10 {
		record(h, "/")
	}
	if got := l.Stats().Cost[agent.Admitted]; got != 10 {
		t.Errorf("charged %v, want 10", got)
	}
}

func TestHandlerDroppedCallsReturnTheirSlots(t *testing.T) {
	l := agenttest.Start(t, "name: p, concurrency: 5").Limiter("p")
	entered, finish := make(chan struct{}), make(chan struct{})
	target := listen(t, httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/panic":
			panic("broken")
		case "/abort":
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		entered <- struct{}{}
		<-r.Context().Done()
		entered <- struct{}{}
		<-finish
	})))
	for range 100 {
		statusOf(t.Context(), target+"/panic", nil)
		statusOf(t.Context(), target+"/abort", nil)
		awaitInFlight(t, l, 0)

		ctx, cancel := context.WithCancel(t.Context())
		go statusOf(ctx, target+"/cancel", nil)
		<-entered
		cancel()
		if <-entered; l.Stats().InFlight != 1 {
			t.Error("the slot was returned while its handler ran")
		}
		finish <- struct{}{}
	}
	awaitInFlight(t, l, 0)
	if got := l.Stats().Requests[agent.Admitted]; got != 300 {
		t.Errorf("admitted %d, want 300", got)
	}
}

func TestHandlerStreamsLeaveTheGuardButNotAFixedCap(t *testing.T) {
	for name, c := range map[string]struct {
		begin  func(http.ResponseWriter)
		stream bool
	}{
		"events": {func(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/event-stream; charset=utf-8") }, true},
		"marked": {func(w http.ResponseWriter) { httplimit.Stream(w) }, true},
		"asked":  {func(http.ResponseWriter) {}, false},
	} {
		t.Run(name, func(t *testing.T) {
			a := agenttest.Start(t, "name: guard, rate: 100/s, adapt: {p99: 1s}", "name: cap, concurrency: 5")
			guard, fixed, finish := a.Limiter("guard"), a.Limiter("cap"), make(chan struct{})
			target := listen(t, httplimit.Handler(guard, httplimit.Handler(fixed, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				c.begin(w)
				_, _ = io.WriteString(w, "first\n")
				w.(http.Flusher).Flush()
				<-finish
			}))))
			resp, err := send(t.Context(), target, http.Header{"Accept": {"text/event-stream"}, "Connection": {"Upgrade"}, "Upgrade": {"websocket"}})
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			line, _ := bufio.NewReader(resp.Body).ReadString('\n')
			if line != "first\n" || guard.Stats().InFlight == 0 != c.stream || fixed.Stats().InFlight != 1 {
				t.Errorf("read %q with %d in the guard and %d in the cap", line, guard.Stats().InFlight, fixed.Stats().InFlight)
			}
			close(finish)
			for _, l := range []*agent.Limiter{guard, fixed} {
				if awaitInFlight(t, l, 0); l.Stats().Latency.Sum == 0 != c.stream {
					t.Errorf("%s recorded %vs of latency", l.Name(), l.Stats().Latency.Sum)
				}
			}
		})
	}
}

func TestHandlerHijackLeavesTheGuard(t *testing.T) {
	l := agenttest.Start(t, "name: p, rate: 100/s, adapt: {p99: 1s}").Limiter("p")
	target := listen(t, httplimit.Handler(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 %d OK\r\n\r\n", 200+l.Stats().InFlight)
	})))
	if got := statusOf(t.Context(), target, nil); got != 200 {
		t.Errorf("status %d: the slot was still held", got)
	}
}

type readFromRecorder struct {
	*httptest.ResponseRecorder
	used bool
}

func (w *readFromRecorder) ReadFrom(src io.Reader) (int64, error) {
	w.used = true
	return w.Body.ReadFrom(src)
}

func TestHandlerKeepsReadFrom(t *testing.T) {
	h := httplimit.Handler(agenttest.Start(t, "name: p, rate: 100/s").Limiter("p"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.CopyN(w, strings.NewReader("body"), 4)
	}))
	w := &readFromRecorder{ResponseRecorder: httptest.NewRecorder()}
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if !w.used || w.Body.String() != "body" || record(h, "/").Body.String() != "body" {
		t.Errorf("ReadFrom used: %v, body %q", w.used, w.Body)
	}
}
