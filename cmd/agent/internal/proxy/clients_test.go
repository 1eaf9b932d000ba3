package proxy

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
)

const guardAt200ms = "adapt: {p99: 200ms}"

// pool is a service with a few workers. It takes one only once it has the whole body, and writes
// after giving it back. /upload needs none, and /large answers with a mebibyte.
func pool(workers int, work time.Duration) http.HandlerFunc {
	busy, large := make(chan struct{}, workers), make([]byte, 1<<20)
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			w.WriteHeader(http.StatusRequestTimeout)
			return
		}
		if r.URL.Path == "/upload" {
			return
		}
		busy <- struct{}{}
		time.Sleep(work)
		<-busy
		if r.URL.Path == "/large" {
			send(w, large)
		}
	}
}

// send states the length. Without it httputil.ReverseProxy flushes from a second goroutine,
// whose wait for a mutex would stop virtual time.
func send(w http.ResponseWriter, body []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

// trickle is a body of so many pieces, with a gap before each.
func trickle(pieces, size int, gap time.Duration) io.Reader {
	return paced{bytes.NewReader(make([]byte, pieces*size)), size, gap}
}

func TestSlowClientsGetNobodyRefused(t *testing.T) {
	testkit.Slow(t)
	for name, slow := range map[string]struct {
		perSecond float64
		call      func(*site) int
	}{
		"readers":   {8, func(s *site) int { return s.call("/large", nil, 2*time.Second/64) }},
		"uploaders": {4, func(s *site) int { return s.call("/", trickle(5, 1000, 100*time.Millisecond), 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(t *testing.T, w way) {
				s := w.open(t, guardAt200ms, pool(64, 10*time.Millisecond))
				others := make(chan outcome)
				go func() { others <- offer(slow.perSecond, 10*time.Second, func() int { return slow.call(s) }) }()
				for _, o := range []outcome{offer(100, 10*time.Second, s.quick), <-others} {
					if len(o.served) != o.calls {
						t.Errorf("%d of %d served", len(o.served), o.calls)
					}
				}
			})
		})
	}
}

// expectProtected offers twice what pool(4, 20ms) can serve, beside other calls that take no worker.
func expectProtected(t *testing.T, s *site, othersPerSecond float64, other func() int) {
	const capacity, span = 200, 10
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { offer(othersPerSecond, (span+4)*time.Second, other) })
	offer(capacity/2, 2*time.Second, s.quick)
	offer(2*capacity, 2*time.Second, s.quick)
	o := offer(2*capacity, span*time.Second, s.quick)
	if len(o.served) < capacity*span*9/10 {
		t.Errorf("served %d of a possible %d, want 90%%", len(o.served), capacity*span)
	} else if o.p99() > 200*time.Millisecond {
		t.Errorf("p99 is %v, over the target", o.p99())
	}
}

func TestSlowUploadsDoNotHideAnOverload(t *testing.T) {
	testkit.Slow(t)
	everyWay(t, func(t *testing.T, w way) {
		s := w.open(t, guardAt200ms, pool(4, 20*time.Millisecond))
		expectProtected(t, s, 10, func() int { return s.call("/upload", trickle(9, 1000, 200*time.Millisecond), 0) })
	})
}

func TestOnlyTheServicesTimeIsLatency(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := w.open(t, guardAt200ms, pool(1, 30*time.Millisecond))
		if got := s.call("/large", trickle(3, 10, time.Second), 100*time.Millisecond); got != http.StatusOK {
			t.Errorf("got %d", got)
		}
		time.Sleep(time.Second)
		if stats := s.limiter.Stats(); math.Abs(stats.Latency.Sum-0.03) > 1e-6 || stats.InFlight != 0 {
			t.Errorf("%vs of latency, want 0.03; %d in flight", stats.Latency.Sum, stats.InFlight)
		}
	})
}

// crowd makes calls all at once. Its result waits for them, and counts those that were served.
func crowd(n int, call func() int) (served func() int) {
	var count atomic.Int32
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() {
			if call() == http.StatusOK {
				count.Add(1)
			}
		})
	}
	return func() int {
		calls.Wait()
		return int(count.Load())
	}
}

func TestWhoKeepsAPlaceUnderAFixedCap(t *testing.T) {
	service := func() http.HandlerFunc {
		usual := pool(100, 10*time.Millisecond)
		return func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/work":
				_, _ = io.Copy(io.Discard, r.Body)
				time.Sleep(50 * time.Second)
			case "/events":
				w.Header().Set("Content-Type", "text/event-stream")
				_ = http.NewResponseController(w).Flush()
				time.Sleep(time.Millisecond) // as in send, let the proxy's own flush finish
				_, _ = w.Write(make([]byte, 512<<10))
			case "/stall":
				send(w, make([]byte, 1<<20))
			default:
				usual(w, r)
			}
		}
	}
	for name, c := range map[string]struct {
		call  func(*site) int
		check time.Duration // when another client tries
		keeps bool
	}{
		"a byte every 5 s": {func(s *site) int { return s.call("/", trickle(20, 1, 5*time.Second), 0) }, 30 * time.Second, false},
		"a stalled reader": {func(s *site) int { return s.call("/stall", nil, 100*time.Second) }, 30 * time.Second, false},
		"2 KiB a second":   {func(s *site) int { return s.call("/", trickle(90, 2048, time.Second), 0) }, 80 * time.Second, true},
		"a steady reader":  {func(s *site) int { return s.call("/large", nil, 2*time.Second) }, 80 * time.Second, true},
		"work":             {func(s *site) int { return s.call("/work", trickle(1, 1, time.Second), 0) }, 45 * time.Second, true},
		"a stream":         {func(s *site) int { return s.call("/events", nil, 10*time.Second) }, 70 * time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			everyWay(t, func(t *testing.T, w way) {
				s := w.open(t, "concurrency: 20", service())
				served := crowd(20, func() int { return c.call(s) })
				time.Sleep(5 * time.Second)
				if got := s.quick(); got != http.StatusTooManyRequests {
					t.Errorf("got %d while every place was taken", got)
				}
				time.Sleep(c.check - 5*time.Second)
				if got := s.quick(); (got == http.StatusTooManyRequests) != c.keeps || got == 0 {
					t.Errorf("got %d after %v", got, c.check)
				}
				if n := served(); c.keeps && n != 20 {
					t.Errorf("%d of the 20 were served", n)
				}
			})
		})
	}
}

func TestTrickleThatIsInNobodysWayIsServed(t *testing.T) {
	for fields, uploads := range map[string]int{"concurrency: 20": 10, "concurrency: 20, mode: shadow": 20, guardAt200ms: 20} {
		everyWay(t, func(t *testing.T, w way) {
			s := w.open(t, fields, pool(100, 10*time.Millisecond))
			if n := crowd(uploads, func() int { return s.call("/", trickle(20, 1, 5*time.Second), 0) })(); n != uploads {
				t.Errorf("%s: %d of %d served", fields, n, uploads)
			}
		})
	}
}

func TestTrickleThatIsCutOffGetsA408AndIsNotTimed(t *testing.T) {
	everyWay(t, func(t *testing.T, w way) {
		s := w.open(t, "concurrency: 1", pool(1, time.Millisecond))
		if got := s.call("/", trickle(20, 1, 4*time.Second), 0); got != http.StatusRequestTimeout {
			t.Errorf("got %d", got)
		}
		time.Sleep(time.Second)
		if stats := s.limiter.Stats(); stats.InFlight != 0 || timed(stats) != 0 {
			t.Errorf("%d in flight and %d timed", stats.InFlight, timed(stats))
		}
	})
}

func TestStreamsUnderAFixedCapLeaveTheGuard(t *testing.T) {
	testkit.Slow(t)
	everyWay(t, func(t *testing.T, w way) {
		usual := pool(4, 20*time.Millisecond)
		s := w.open(t, guardAt200ms+", concurrency: 1000", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/events" {
				usual(w, r)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			for range 20 {
				_ = http.NewResponseController(w).Flush()
				time.Sleep(time.Second)
			}
		})
		expectProtected(t, s, 40, func() int { return s.call("/events", nil, 0) })
	})
}
