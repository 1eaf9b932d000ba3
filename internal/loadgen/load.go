package loadgen

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	requestTimeout = 5 * time.Second
	// maxOutstanding bounds sockets and goroutines if the service hangs. Requests beyond it fail.
	maxOutstanding = 2000
	// memory is how far back Between can look.
	memory = 5 * time.Minute
)

// Load sends requests at random times, whether or not earlier ones have been answered.
type Load struct {
	client  *http.Client
	random  *rand.Rand
	slots   chan struct{}
	pending sync.WaitGroup

	mu      sync.Mutex
	results []result // in order of end
}

type result struct {
	end     time.Time
	latency time.Duration
	status  int // zero if there was no answer
}

// NewLoad makes a load whose gaps between requests follow from the seed.
func NewLoad(seed uint64) *Load {
	return &Load{
		client: &http.Client{Timeout: requestTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: maxOutstanding}},
		random: rand.New(rand.NewPCG(seed, seed)),
		slots:  make(chan struct{}, maxOutstanding),
	}
}

// Offer sends Poisson arrivals to each host:port in turn, until the duration is up or ctx ends.
// It does not wait for the answers. Calls must not overlap.
func (l *Load) Offer(ctx context.Context, addrs []string, perSecond float64, duration time.Duration) {
	due := time.Now()
	end := due.Add(duration)
	for n := 0; ; n++ {
		due = due.Add(time.Duration(l.random.ExpFloat64() / perSecond * float64(time.Second)))
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(time.Until(due), time.Until(end))):
		}
		if due.After(end) {
			return
		}
		select {
		case l.slots <- struct{}{}:
			at := due
			l.pending.Go(func() {
				l.record(at, l.get(ctx, "http://"+addrs[n%len(addrs)]))
				<-l.slots
			})
		default:
			l.record(due, 0)
		}
	}
}

func (l *Load) get(ctx context.Context, url string) (status int) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0
	}
	response, err := l.client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// record counts latency from when the request was due, so a stalled sender hides no delay.
func (l *Load) record(due time.Time, status int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.results = append(l.results[l.indexLocked(now.Add(-memory)):], result{now, now.Sub(due), status})
}

func (l *Load) indexLocked(t time.Time) int {
	i, _ := slices.BinarySearchFunc(l.results, t, func(r result, t time.Time) int { return r.end.Compare(t) })
	return i
}

// Close waits for the answers that are still due.
func (l *Load) Close() {
	l.pending.Wait()
	l.client.CloseIdleConnections()
}

// Summary describes the requests that ended in a span of time. Rates are a second.
type Summary struct {
	Offered, Admitted, Refused float64
	// Goodput is the part of Admitted that was answered within the target.
	Goodput float64
	// P99 is over admitted requests and those that got no answer.
	P99 time.Duration
}

// Between summarises the requests that ended from one time to another.
func (l *Load) Between(from, to time.Time, target time.Duration) Summary {
	l.mu.Lock()
	defer l.mu.Unlock()
	var s Summary
	var latencies []time.Duration
	each := 1 / to.Sub(from).Seconds()
	for _, r := range l.results[l.indexLocked(from):l.indexLocked(to)] {
		s.Offered += each
		if r.status == http.StatusTooManyRequests {
			s.Refused += each
			continue
		}
		latencies = append(latencies, r.latency)
		if r.status == http.StatusOK {
			s.Admitted += each
			if r.latency <= target {
				s.Goodput += each
			}
		}
	}
	if len(latencies) > 0 {
		slices.Sort(latencies)
		s.P99 = latencies[int(math.Ceil(0.99*float64(len(latencies))))-1]
	}
	return s
}
