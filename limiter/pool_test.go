package limiter_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/flyball/flyball/limiter"
)

// pool is a first-come worker pool behind a limiter, on virtual time.
type pool struct {
	limiter *limiter.Limiter
	random  *rand.Rand
	now     time.Duration
	service time.Duration   // the mean; each request takes from half of it to one and a half
	outside time.Duration   // more latency, for which no worker is held
	free    []time.Duration // when each worker is next idle
	running []job           // by end
}

type job struct {
	ticket limiter.Ticket
	end    time.Duration
}

func newPool(l *limiter.Limiter, workers int, service time.Duration) *pool {
	return &pool{limiter: l, random: rand.New(rand.NewPCG(1, 1)), service: service, free: make([]time.Duration, workers)}
}

// seeds is how many runs a test makes where one would say too little.
const seeds = 6

func (p *pool) seeded(seed uint64) *pool {
	p.random = rand.New(rand.NewPCG(seed, 2))
	return p
}

// served is what became of the requests in a stretch of load.
type served struct {
	offered, admitted map[limiter.Request]float64
	latencies         []time.Duration
}

func (s served) share(req limiter.Request) float64 { return s.admitted[req] / s.offered[req] }

func (s served) requests() (n float64) {
	for _, offered := range s.offered {
		n += offered
	}
	return n
}

func (s served) p99() time.Duration {
	slices.Sort(s.latencies)
	return s.latencies[len(s.latencies)*99/100]
}

// offer sends random arrivals, each drawn from mix, at a rate a second.
func (p *pool) offer(rate float64, span time.Duration, mix ...limiter.Request) served {
	if len(mix) == 0 {
		mix = []limiter.Request{{}}
	}
	s := served{offered: map[limiter.Request]float64{}, admitted: map[limiter.Request]float64{}}
	for end := p.now + span; p.now < end; p.now += seconds(p.random.ExpFloat64() / rate) {
		for len(p.running) > 0 && p.running[0].end <= p.now {
			p.limiter.Done(&p.running[0].ticket, p.running[0].end)
			p.running = p.running[1:]
		}
		req := mix[p.random.IntN(len(mix))]
		s.offered[req]++
		if ticket, v := p.limiter.Acquire(req, p.now); !v.Refused() {
			s.admitted[req]++
			s.latencies = append(s.latencies, p.start(ticket)-p.now)
		}
	}
	return s
}

func (p *pool) start(ticket limiter.Ticket) (end time.Duration) {
	worker := slices.Index(p.free, slices.Min(p.free))
	p.free[worker] = max(p.free[worker], p.now) + seconds(p.service.Seconds()*(0.5+p.random.Float64()))
	end = p.free[worker] + p.outside
	i, _ := slices.BinarySearchFunc(p.running, end, func(j job, end time.Duration) int { return int(j.end - end) })
	p.running = slices.Insert(p.running, i, job{ticket, end})
	return end
}
