package loadgen

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// Pool is a service of a few workers behind a first-in, first-out queue. Each request takes a worker
// for between half and one and a half times the service time. It uses almost no CPU.
type Pool struct {
	serviceTime time.Duration
	// idle holds, for each idle worker, when its last request was due to end. The next one starts
	// from then and not from when a timer fired, so late timers cost no capacity.
	idle chan time.Time

	mu           sync.Mutex
	have, wanted int
}

// NewPool makes a pool that can have up to this many workers, and starts with them all.
func NewPool(workers int, serviceTime time.Duration) *Pool {
	p := &Pool{serviceTime: serviceTime, idle: make(chan time.Time, workers)}
	p.SetWorkers(workers)
	return p
}

// SetWorkers changes the capacity. A surplus worker leaves after its next request.
func (p *Pool) SetWorkers(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted = min(n, cap(p.idle))
	for ; p.have < p.wanted; p.have++ {
		p.idle <- time.Now()
	}
}

func (p *Pool) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	start := time.Now()
	select {
	case free := <-p.idle:
		if free.After(start) {
			start = free
		}
	case <-r.Context().Done():
		return
	}
	end := start.Add(p.serviceTime/2 + rand.N(p.serviceTime))
	time.Sleep(time.Until(end))

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.have > p.wanted {
		p.have--
		return
	}
	p.idle <- end
}
