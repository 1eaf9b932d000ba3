package httplimit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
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

// scriptedServer is a RoundTripper that calls a handler directly, so that it works on virtual time.
type scriptedServer struct {
	handler http.HandlerFunc
	calls   atomic.Int64
}

func (s *scriptedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	s.calls.Add(1)
	w := httptest.NewRecorder()
	s.handler(w, r)
	time.Sleep(10 * time.Millisecond)
	return w.Result(), nil
}

func answering(status int, body string, header ...string) *scriptedServer {
	return &scriptedServer{handler: func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}}
}

func getThrough(ctx context.Context, rt http.RoundTripper, url string) (status int, err error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	resp, err := (&http.Client{Transport: rt}).Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

func TestHugeRetryAfterDoesNotOverflowIntoATightLoop(t *testing.T) {
	// Virtual time begins on 1 January 2000.
	for value, want := range map[string][2]time.Duration{
		"9223372037":                    {5 * time.Minute, 5*time.Minute + time.Second},
		"-5":                            {100 * time.Millisecond, time.Second},
		"0":                             {100 * time.Millisecond, time.Second},
		"junk":                          {100 * time.Millisecond, time.Second},
		"Fri, 31 Dec 1999 00:00:00 GMT": {100 * time.Millisecond, time.Second},
		"Sat, 01 Jan 2000 00:00:20 GMT": {20 * time.Second, 21 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, start := answering(429, "", "Retry-After", value), time.Now()
			status, err := getThrough(t.Context(), &httplimit.Transport{Base: server, MaxWait: time.Hour, MaxRetries: 1}, "http://api")
			if took := time.Since(start); status != 429 || err != nil || server.calls.Load() != 2 || took < want[0] || took > want[1] {
				t.Errorf("%s: %d, %v after %d calls in %v", value, status, err, server.calls.Load(), took)
			}

			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(50*time.Millisecond, cancel)
			start = time.Now()
			_, err = getThrough(ctx, &httplimit.Transport{Base: server, MaxWait: time.Hour}, "http://api")
			if !errors.Is(err, context.Canceled) || time.Since(start) != 50*time.Millisecond {
				t.Errorf("%s: cancelled at 50ms, got %v after %v", value, err, time.Since(start))
			}
		})
	}
}

func TestTransportRetriesOnlyWhatIsSafe(t *testing.T) {
	const secondary = `{"message": "You have exceeded a secondary rate limit."}`
	for _, c := range []struct {
		name, method, key string
		oneShot           bool
		server            *scriptedServer
		calls             int64
	}{
		{name: "429", method: "POST", server: answering(429, "slow down"), calls: 4},
		{name: "429, long body", method: "POST", server: answering(429, strings.Repeat("x", 20_000)), calls: 4},
		{name: "429, body cannot be replayed", method: "PUT", oneShot: true, server: answering(429, ""), calls: 1},
		{name: "429, told not to", method: "GET", server: answering(429, "", "X-Should-Retry", "false"), calls: 1},
		{name: "529", method: "POST", server: answering(529, ""), calls: 4},
		{name: "503, PUT", method: "PUT", server: answering(503, "", "Retry-After", "1"), calls: 4},
		{name: "503, POST", method: "POST", server: answering(503, "", "Retry-After", "1"), calls: 1},
		{name: "503, POST with a key", method: "POST", key: "k", server: answering(503, ""), calls: 4},
		{name: "500", method: "GET", server: answering(500, ""), calls: 1},
		{name: "403", method: "GET", server: answering(403, "no", "X-Github-Request-Id", "1"), calls: 1},
		{name: "403, primary limit", method: "POST", server: answering(403, "API rate limit exceeded", "X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", "50"), calls: 2},
		{name: "403, secondary limit", method: "POST", server: answering(403, secondary, "X-Github-Request-Id", "1"), calls: 2},
		{name: "OpenAI spend", method: "POST", server: answering(429, `{"error": {"code": "insufficient_quota"}}`), calls: 1},
		{name: "Anthropic spend", method: "POST", server: answering(429, `"your account's monthly spend limit"`, "Retry-After", "1"), calls: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			want := httptest.NewRecorder()
			answer := c.server.handler
			answer(want, nil)
			c.server.handler = func(w http.ResponseWriter, r *http.Request) {
				if sent, _ := io.ReadAll(r.Body); string(sent) != "payload" {
					t.Errorf("%s: the server got %q", c.name, sent)
				}
				answer(w, r)
			}
			req, _ := http.NewRequest(c.method, "http://api", strings.NewReader("payload"))
			req.Header.Set("Idempotency-Key", c.key)
			if c.oneShot {
				req.GetBody = nil
			}
			resp, err := (&httplimit.Transport{Base: c.server, MaxWait: 90 * time.Second}).RoundTrip(req)
			if err != nil {
				t.Fatalf("%s: %v", c.name, err)
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			if c.server.calls.Load() != c.calls || resp.StatusCode != want.Code || string(body) != want.Body.String() {
				t.Errorf("%s: %d calls, want %d; got %d %.40q", c.name, c.server.calls.Load(), c.calls, resp.StatusCode, body)
			}
		})
	}
}

func TestTransportFailsAtOnceWhenTheWaitIsTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, start := answering(429, "", "Retry-After", "30"), time.Now()
		transport := &httplimit.Transport{Base: server}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if status, err := getThrough(ctx, transport, "http://api/a"); status != 429 {
			t.Fatalf("got %d, %v; want the server's refusal", status, err)
		}
		_, err := getThrough(ctx, transport, "http://API:80/b")
		if refusal, ok := errors.AsType[*agent.Refusal](err); !ok || refusal.RetryAfter != 30*time.Second || server.calls.Load() != 1 {
			t.Errorf("got %v after %d calls", err, server.calls.Load())
		}
		if status, err := getThrough(ctx, transport, "http://other"); status != 429 || time.Since(start) > time.Second {
			t.Errorf("another host: %d, %v after %v", status, err, time.Since(start))
		}
	})
}

func TestTransportRemembersAPauseThroughAFloodOfHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &httplimit.Transport{MaxWait: -1, Base: &scriptedServer{handler: func(w http.ResponseWriter, r *http.Request) {
			if r.Host == "busy" {
				w.Header().Set("Retry-After", "300")
				w.WriteHeader(429)
			}
		}}}
		_, _ = getThrough(t.Context(), transport, "http://busy")
		for i := range 12_000 {
			if _, err := getThrough(t.Context(), transport, fmt.Sprint("http://host", i)); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := getThrough(t.Context(), transport, "http://busy"); !errors.Is(err, agent.ErrRefused) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTransportPacesByRateOrPolicy(t *testing.T) {
	for fields, want := range map[string]time.Duration{
		"":                     1900 * time.Millisecond,
		"rate: 10/s, burst: 1": 1900 * time.Millisecond,
		"rate: 10/s, algorithm: leaky_bucket, burst: 5": 1900 * time.Millisecond,
		"concurrency: 2": 100 * time.Millisecond,
	} {
		synctest.Test(t, func(t *testing.T) {
			transport := &httplimit.Transport{Base: answering(200, "ok"), Rate: 10}
			if fields != "" {
				transport.Rate, transport.Limiter = 0, agenttest.Limiter(t, fields)
			}
			start := time.Now()
			var calls sync.WaitGroup
			for range 20 {
				calls.Go(func() {
					if _, err := getThrough(t.Context(), transport, "http://api"); err != nil {
						t.Errorf("%s: %v", fields, err)
					}
				})
			}
			calls.Wait()
			if took := time.Since(start); took < want || took > want+100*time.Millisecond {
				t.Errorf("%s: 20 calls took %v, want %v", fields, took, want)
			}
			if l := transport.Limiter; l != nil && l.Stats().InFlight != 0 {
				t.Errorf("%s: %d still in flight", fields, l.Stats().InFlight)
			}
		})
	}
}

// limitedServer puts flyball's own middleware in front of nothing, and counts its verdicts.
func limitedServer(t *testing.T, fields string, headers bool) (_ http.HandlerFunc, passed, doomed *atomic.Int64) {
	passed, doomed = new(atomic.Int64), new(atomic.Int64)
	limited := httplimit.Options{
		Limiters: []*agent.Limiter{agenttest.Limiter(t, fields)},
		Fallback: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if doomed.Add(1); !headers {
				clear(w.Header())
			}
			w.WriteHeader(429)
		}),
	}.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if passed.Add(1); !headers {
			clear(w.Header())
		}
	}))
	return limited.ServeHTTP, passed, doomed
}

// offerLoad makes calls at 200 a second, each with a deadline of 2s, and compares the counts with a limit of 20 a second.
func offerLoad(t *testing.T, rt http.RoundTripper, url string, span time.Duration, passed, doomed *atomic.Int64) (share, saved float64) {
	var calls sync.WaitGroup
	start := time.Now()
	for at := time.Duration(0); at < span; at += 5 * time.Millisecond {
		time.Sleep(time.Until(start.Add(at)))
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, _ = getThrough(ctx, rt, url)
		})
	}
	share, saved = float64(passed.Load())/(20*span.Seconds()+20), 1-float64(doomed.Load())/(180*span.Seconds()-20)
	calls.Wait()
	t.Logf("%.1f%% of the allowance, %.1f%% fewer doomed requests", 100*share, 100*saved)
	return share, saved
}

// eachLimitedServer runs test for each kind of server, all at once.
func eachLimitedServer(t *testing.T, test func(t *testing.T, fields string, headers bool)) {
	var servers sync.WaitGroup
	for _, algorithm := range []string{"token_bucket", "fixed_window"} {
		for _, headers := range []bool{false, true} {
			servers.Go(func() {
				t.Run(fmt.Sprint(algorithm, " headers=", headers), func(t *testing.T) { test(t, "rate: 20/s, algorithm: "+algorithm, headers) })
			})
		}
	}
	servers.Wait()
}

func TestTransportAtTenTimesTheAllowance(t *testing.T) {
	eachLimitedServer(t, func(t *testing.T, fields string, headers bool) {
		synctest.Test(t, func(t *testing.T) {
			handler, passed, doomed := limitedServer(t, fields, headers)
			transport := &httplimit.Transport{Base: &scriptedServer{handler: handler}}
			if share, saved := offerLoad(t, transport, "http://api", time.Minute, passed, doomed); share < 0.95 || saved < 0.9 {
				t.Fail()
			}
		})
	})
}

// A stalled machine wastes allowance, so over real sockets the share is only logged.
func TestTransportAtTenTimesTheAllowanceLive(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 30s")
	}
	eachLimitedServer(t, func(t *testing.T, fields string, headers bool) {
		handler, passed, doomed := limitedServer(t, fields, headers)
		server := httptest.NewServer(handler)
		defer server.Close()
		transport := &httplimit.Transport{Base: server.Client().Transport}
		if share, saved := offerLoad(t, transport, server.URL, 30*time.Second, passed, doomed); share == 0 || saved < 0.9 {
			t.Fail()
		}
	})
}

func ExampleTransport() {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After-Ms", "50")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()

	client := &http.Client{Transport: &httplimit.Transport{}}
	resp, err := client.Get(server.URL)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", calls.Load(), "attempts")
	// Output: 200 OK after 2 attempts
}
