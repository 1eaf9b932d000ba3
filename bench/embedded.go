package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/go-chi/httprate"
	juju "github.com/juju/ratelimit"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sethvargo/go-limiter/memorystore"
	"golang.org/x/time/rate"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/policy"
)

const (
	// ample requests a second is more than any contender can ask for.
	ample = 1_000_000_000
	// perKeyBurst is never used up, and refills so slowly that no contender can forget a key.
	perKeyBurst = 1_000_000
	perKey      = "rate: 1/h, burst: 1000000, scope: instance"
)

// decider makes one goroutine's function for deciding a request.
type decider func() func() bool

// entrant starts a limiter.
type entrant struct {
	name  string
	start func(*scope) decider
}

// embeddedRows time decisions through the agent's public API, with its metrics registered.
// The targets are for one core; with two, both call the same limiter.
func embeddedRows() []row {
	var rows []row
	for _, c := range []struct {
		name     string
		ratio    float64
		admit    bool
		entrants func() []entrant
	}{
		{"Allow, admitted", 0.5, true, func() []entrant { return allowEntrants(ample, time.Second) }},
		{"Allow, refused", 1, false, func() []entrant { return allowEntrants(1, time.Hour) }},
		{"AllowKey, 10,000 keys", 0.5, true, func() []entrant { return keyEntrants(userKeys(10_000)) }},
		{"AllowKey, 1,000,000 keys", 0.667, true, func() []entrant { return keyEntrants(userKeys(1_000_000)) }},
		{"Acquire and Done, with the guard", 0.5, true, guardEntrants},
		{"HTTP middleware, by IP, two headers", 0.5, true, middlewareEntrants},
	} {
		setup := func(cores int) func(*scope) []contender {
			return func(*scope) (all []contender) {
				for _, e := range c.entrants() {
					all = append(all, contender{e.name, func(t *scope) float64 { return timeDecisions(t, e.start(t), cores, c.admit) }})
				}
				return all
			}
		}
		rows = append(rows,
			row{name: c.name + ", one core", unit: "ns", ratio: c.ratio, setup: setup(1)},
			row{name: c.name + ", two cores", unit: "ns", setup: setup(2)})
	}
	return rows
}

// timeDecisions fails if any decision is not the one that the row is about.
func timeDecisions(t *scope, d decider, cores int, want bool) float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var wrong atomic.Int64
	ns := nsPerOp(func(b *testing.B) {
		var callers sync.WaitGroup
		for range cores {
			callers.Go(func() {
				decide := d()
				for range b.N / cores {
					if decide() != want {
						wrong.Add(1)
					}
				}
			})
		}
		callers.Wait()
	})(t)
	if wrong.Load() > 0 {
		t.Fatalf("%d decisions were not %v", wrong.Load(), want)
	}
	return ns
}

func embed(t *scope, fields string) *agent.Limiter {
	policies, err := policy.Parse("bench", []byte("policies: [{name: bench, "+fields+"}]"))
	t.must(err)
	return startAgent(t, agent.Config{Policies: policies}).Limiter("bench")
}

func startAgent(t *scope, cfg agent.Config) *agent.Agent {
	cfg.Registerer, cfg.Logger = prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
	a, err := agent.New(context.Background(), cfg)
	t.must(err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func shared(decide func() bool) decider { return func() func() bool { return decide } }

func allowEntrants(count int, period time.Duration) []entrant {
	perSecond := float64(count) / period.Seconds()
	used := func(allow func() bool) decider {
		allow() // empties a bucket of one
		return shared(allow)
	}
	return []entrant{
		{"flyball", func(t *scope) decider {
			return used(embed(t, fmt.Sprintf("rate: %d/%.0fs", count, period.Seconds())).Allow)
		}},
		{"failsafe-go", func(*scope) decider { return used(ratelimiter.NewBursty[any](uint(count), period).TryAcquirePermit) }},
		{"juju", func(*scope) decider {
			bucket := juju.NewBucketWithRate(perSecond, int64(count))
			return used(func() bool { return bucket.TakeAvailable(1) == 1 })
		}},
		{"x/time/rate", func(*scope) decider { return used(rate.NewLimiter(rate.Limit(perSecond), count).Allow) }},
	}
}

func userKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "user-" + strconv.Itoa(i)
	}
	return keys
}

func keyEntrants(keys []string) []entrant {
	over := func(allow func(string) bool) decider {
		for _, key := range keys {
			allow(key)
		}
		var callers atomic.Int64
		return func() func() bool {
			// A prime stride visits every key, in an order unlike that in which they were stored.
			i := int(callers.Add(1)) * 4999 % len(keys)
			return func() bool {
				if i += 7919; i >= len(keys) {
					i -= len(keys)
				}
				return allow(keys[i])
			}
		}
	}
	return []entrant{
		{"flyball", func(t *scope) decider { return over(embed(t, perKey+", key: caller").AllowKey) }},
		{"sethvargo/go-limiter", func(t *scope) decider { return over(goLimiter(t)) }},
	}
}

func goLimiter(t *scope) func(string) bool {
	ctx := context.Background()
	store, err := memorystore.New(&memorystore.Config{Tokens: perKeyBurst, Interval: time.Hour})
	t.must(err)
	t.Cleanup(func() { _ = store.Close(ctx) })
	return func(key string) bool {
		_, _, _, ok, _ := store.Take(ctx, key)
		return ok
	}
}

func guardEntrants() []entrant {
	return []entrant{
		{"flyball", func(t *scope) decider {
			l, ctx := embed(t, fmt.Sprintf("rate: %d/s, adapt: {p99: 200ms}", ample)), context.Background()
			return shared(func() bool {
				permit, err := l.Acquire(ctx, agent.Request{})
				permit.Done()
				return err == nil
			})
		}},
		{"failsafe-go adaptive", func(*scope) decider {
			l := adaptivelimiter.NewBuilder[any]().WithLimits(10, 1000, 100).Build()
			return shared(func() bool {
				permit, ok := l.TryAcquirePermit()
				if ok {
					permit.Record()
				}
				return ok
			})
		}},
	}
}

// headerSink is a ResponseWriter that costs next to nothing.
type headerSink struct {
	header  http.Header
	refused bool
}

func (w *headerSink) Header() http.Header         { return w.header }
func (w *headerSink) Write(p []byte) (int, error) { return len(p), nil }
func (w *headerSink) WriteHeader(code int)        { w.refused = code != http.StatusOK }

func middlewareEntrants() []entrant {
	next := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	through := func(h http.Handler) decider {
		return func() func() bool {
			w, r := &headerSink{header: http.Header{}}, httptest.NewRequest(http.MethodGet, "/", nil)
			return func() bool {
				clear(w.header)
				h.ServeHTTP(w, r)
				return !w.refused && len(w.header) == 2
			}
		}
	}
	return []entrant{
		{"flyball", func(t *scope) decider {
			return through(httplimit.Handler(embed(t, fmt.Sprintf("rate: %d/m, key: ip, scope: instance", ample)), next))
		}},
		{"httprate", func(*scope) decider {
			two := httprate.ResponseHeaders{Limit: "X-Ratelimit-Limit", Remaining: "X-Ratelimit-Remaining"}
			byIP := func(r *http.Request) (string, error) {
				host, _, err := net.SplitHostPort(r.RemoteAddr)
				return httprate.CanonicalizeIP(host), err
			}
			return through(httprate.LimitBy(ample, time.Minute, byIP, httprate.WithResponseHeaders(two))(next))
		}},
	}
}
