package sim

import (
	"cmp"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// mix turns a uniform number into a service time. Drawing the number at arrival gives every law
// the same demands, and leaves the arithmetic undone for a request that is refused.
type mix struct {
	kinds []kind
	mean  float64 // nanoseconds
}

type kind struct {
	share       float64
	scale       float64 // nanoseconds: the median of a log-normal, the mean of an exponential
	sigma       float64
	exponential bool
	// table has the quantiles at each 1/steps, between which all but the tails are interpolated.
	table *[steps + 1]float64
}

// With this many steps and these tails, interpolation is out by about 0.1% at most.
const steps, tail = 1024, 16

func (k *kind) quantile(u float64) float64 {
	if k.exponential {
		return -k.scale * math.Log(1-u)
	}
	return k.scale * math.Exp(k.sigma*math.Sqrt2*math.Erfinv(2*u-1))
}

func newMix(work []Work) mix {
	var m mix
	total := 0.0
	for _, w := range work {
		total += cmp.Or(w.Share, 1)
	}
	for _, w := range work {
		k := kind{share: cmp.Or(w.Share, 1) / total, scale: float64(w.Mean), exponential: w.Exponential}
		m.mean += k.share * k.scale
		if !w.Exponential {
			k.sigma = math.Sqrt(math.Log1p(w.Spread * w.Spread))
			k.scale *= math.Exp(-k.sigma * k.sigma / 2)
		}
		if k.exponential || k.sigma > 0 {
			k.table = new([steps + 1]float64)
			for i := tail; i <= steps-tail; i++ {
				k.table[i] = k.quantile(float64(i) / steps)
			}
		}
		m.kinds = append(m.kinds, k)
	}
	return m
}

func (m *mix) draw(luck uint32) time.Duration {
	u := (float64(luck) + 0.5) / (1 << 32)
	k := &m.kinds[0]
	if len(m.kinds) > 1 {
		for i := 1; i < len(m.kinds) && u > k.share; i++ {
			u, k = u-k.share, &m.kinds[i]
		}
		u = min(max(u/k.share, 1e-12), 1-1e-12)
	}
	i := int(u * steps)
	switch {
	case k.table == nil:
		return time.Duration(k.scale)
	case i < tail || i >= steps-tail:
		return time.Duration(k.quantile(u))
	}
	return time.Duration(k.table[i] + (k.table[i+1]-k.table[i])*(u*steps-float64(i)))
}

// percentile99 is that of work at a speed followed by a call, from evenly spread samples of both.
func percentile99(work *mix, speed float64, call *mix) time.Duration {
	const n, golden = 2000, 0x9E3779B9
	samples := make([]time.Duration, n)
	for i := range uint32(n) {
		samples[i] = time.Duration(float64(work.draw(i*(1<<32/n)+1<<31/n))/speed) + call.draw(i*golden)
	}
	slices.Sort(samples)
	return samples[n*99/100]
}

// Poisson returns random arrivals that follow the phases.
func Poisson(phases []Phase, seed uint64) Source { return newPoisson(phases, seed, streamArrivals) }

func newPoisson(phases []Phase, seed, stream uint64) Source {
	return &poisson{phases: phases, random: rand.New(rand.NewPCG(seed, stream))}
}

type poisson struct {
	phases  []Phase // the first is in progress
	random  *rand.Rand
	start   time.Duration
	before  float64 // the rate of the phase before
	arrived float64 // the integral of the rate since start
}

func (p *poisson) Next() (Arrival, error) {
	p.arrived += p.random.ExpFloat64()
	for len(p.phases) > 0 {
		phase := &p.phases[0]
		from, length := phase.Rate, float64(phase.For)*1e-9
		if phase.Ramp {
			from = p.before
		}
		if total := (from + phase.Rate) / 2 * length; p.arrived >= total {
			p.arrived, p.start, p.before, p.phases = p.arrived-total, p.start+phase.For, phase.Rate, p.phases[1:]
			continue
		}
		rate := from
		if phase.Ramp { // the mean of the rates at the start and at the arrival
			rate = (from + math.Sqrt(max(0, from*from+2*(phase.Rate-from)/length*p.arrived))) / 2
		}
		return Arrival{At: p.start + time.Duration(p.arrived/rate*1e9)}, nil
	}
	return Arrival{}, io.EOF
}
