package adaptive

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const sec = time.Second

func perSecond(n float64) policy.Rate { return policy.Rate{Count: n, Period: sec} }

func adapting(rate float64, a policy.Adapt) policy.Policy {
	return policy.Policy{Name: "p", Rate: perSecond(rate), Adapt: &a}
}

func custom(target float64) policy.Adapt {
	return policy.Adapt{Signals: []policy.Signal{{Name: "s", Query: "q", Target: target}}}
}

// plant is a service seen through a scraper: a signal that answers to the admitted rate, late.
type plant struct {
	t      *testing.T
	law    *law
	signal string
	// respond gives the signal's value after one more second at an admitted rate.
	respond          func(admitted float64) float64
	interval, window time.Duration
	noise            float64
	offered          float64
	capacity         float64 // beyond which a guard refuses; zero for no guard
	others           map[string]Reading
	override         wire.Override

	random    *rand.Rand
	now       time.Duration
	truth     []float64
	reading   Reading
	scraped   time.Duration
	decisions []Decision
	rate      float64
}

func newPlant(t *testing.T, p policy.Policy, respond func(float64) float64) *plant {
	return &plant{
		t: t, law: newLaw(p, nil), signal: p.Signals()[0].Name, respond: respond, interval: sec,
		offered: 3 * p.Rate.PerSecond(), rate: startLimit(&p), random: rand.New(rand.NewPCG(1, 1)),
		reading: Reading{Missing: "not scraped yet"},
	}
}

func constant(value float64) func(float64) float64 { return func(float64) float64 { return value } }

// backlog grows by what is admitted and shrinks by what consumers drain.
func backlog(drain *float64) func(float64) float64 {
	var size float64
	return func(admitted float64) float64 {
		size = max(0, size+admitted-*drain)
		return size
	}
}

// run returns the decisions of this stretch.
func (p *plant) run(span time.Duration) []Decision {
	from := len(p.decisions)
	for end := p.now + span; p.now < end; {
		p.now += sec
		load := wire.Load{Offered: p.offered, Admitted: min(p.offered, p.rate), Throttled: max(0, p.offered-p.rate)}
		if p.capacity > 0 {
			load.Admitted = min(load.Admitted, p.capacity)
		}
		p.truth = append(p.truth, p.respond(load.Admitted))
		if p.now%p.interval == 0 {
			value := mean(p.truth[max(0, len(p.truth)-max(1, int(p.window/sec))):])
			p.reading = Reading{Value: value * (1 + p.noise*p.random.NormFloat64()), Window: p.window, Interval: p.interval}
			p.scraped = p.now
		}
		p.reading.Age = p.now - p.scraped
		in := evidence{readings: map[string]Reading{p.signal: p.reading}, override: p.override}
		for name, reading := range p.others {
			in.readings[name] = reading
		}
		in.fleet.add(load, 1)
		d := p.law.step(in, p.now)
		if lowest, highest := d.Setting.Policy.Bounds(); d.Setting.HasRate() && !(d.Setting.Rate >= lowest && d.Setting.Rate <= highest) {
			p.t.Fatalf("at %v the rate is %v", p.now, d.Setting.Rate)
		}
		p.rate, p.decisions = limit(&d.Setting), append(p.decisions, d)
	}
	return p.decisions[from:]
}

func (p *plant) last() Decision { return p.decisions[len(p.decisions)-1] }

// worstError is how far the true signal strays from a target over the next stretch, as a fraction.
func (p *plant) worstError(target float64, span time.Duration) (worst float64) {
	from := len(p.truth)
	p.run(span)
	for _, value := range p.truth[from:] {
		worst = max(worst, math.Abs(value/target-1))
	}
	return worst
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func count(decisions []Decision, why reason.Reason) (n int) {
	for _, d := range decisions {
		if d.Reason == why {
			n++
		}
	}
	return n
}

// limited counts the decisions under which a rate applies.
func limited(decisions []Decision) (n int) {
	for _, d := range decisions {
		if d.Setting.HasRate() {
			n++
		}
	}
	return n
}

func rises(decisions []Decision) (n int) {
	for _, d := range decisions {
		if d.Setting.Rate > d.Previous {
			n++
		}
	}
	return n
}
