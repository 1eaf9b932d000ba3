package trace

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/flyball/flyball/sim"
)

const (
	// minTimed is the fewest latencies that say anything of a service.
	minTimed = 20
	// A stretch lasts a second at least, and has enough requests to give a rate within about a seventh.
	minStretch = 50
	// maxStretches, maxSamples in each and maxUnfinished bound the memory of a fit.
	maxStretches, maxSamples, maxUnfinished = 4000, 200, 1 << 20

	// A queue stands when even the quick requests take this many times the usual mean. Slow kinds of request cannot do that.
	standing = 2
	// minQueued is the fewest stretches with a queue that give a capacity.
	minQueued = 3
	// Load is the cause of a queue only if the service was finishing more than when quiet, and about as much as ever.
	overQuiet, nearBusy = 1.2, 0.9
)

// Fit is what a log's latencies show of the service that made it. It is of the whole file, before any cut or scaling.
type Fit struct {
	// Timed counts the requests that were served and have a latency.
	Timed int `json:"timed"`
	// Mean and P99 are in seconds, of the quietest stretches. Work is the same latencies as a mix.
	Mean float64    `json:"mean_seconds"`
	P99  float64    `json:"p99_seconds"`
	Work []sim.Work `json:"-"`
	// Carried is the requests a second that it finished in busy stretches with no queue.
	Carried float64 `json:"carried"`
	// Capacity is what it finished a second while a queue stood, or zero if load never made one.
	Capacity float64 `json:"capacity,omitzero"`
	// SlowSeconds is how long a queue stood, whatever the cause.
	SlowSeconds float64 `json:"slow_seconds,omitzero"`
}

// stretch is a run of consecutive requests.
type stretch struct {
	start    int64
	seconds  float64
	arrived  int
	finished int
	// latencies are a fair sample of the arrivals', and sorted once the stretch has ended.
	latencies []float64
}

func (s *stretch) rate() float64 { return float64(s.finished) / s.seconds }
func (s *stretch) mean() float64 { return mean(s.latencies) }

// fit describes the service, if the rows have latencies.
func (p *parser) fit() error {
	s := p.summary
	if p.timed < minTimed {
		if p.unitless {
			p.note("Column %s may be latencies: give --trace.latency-unit, and the service is fitted to them.", quote(s.Columns["latency"]))
		} else if p.timed > 0 || p.options.Latency != "" && p.options.Latency != noLatency {
			p.note("%d served requests have a latency, and it takes %d to fit the service.", p.timed, minTimed)
		}
		delete(s.Columns, "latency")
		return nil
	}
	all, err := p.stretches()
	if f := fitTo(all); err == nil && f.Mean > 0 {
		f.Timed, s.Fit = p.timed, f
	}
	return err
}

func (p *parser) stretches() (all []*stretch, err error) {
	size := max(minStretch, p.timed/maxStretches)
	random := rand.New(rand.NewPCG(1, 1))
	var ends []int64 // of the requests that no stretch has yet finished
	var open *stretch
	var last int64
	end := func(at int64) {
		before := len(ends)
		ends = slices.DeleteFunc(ends, func(end int64) bool { return end < at })
		open.seconds, open.finished = time.Duration(at-open.start).Seconds(), open.finished+before-len(ends)
		slices.Sort(open.latencies)
		all, open = append(all, open), nil
	}
	c := p.rows.open()
	for ; c.ok; c.next() {
		if !c.served {
			continue
		}
		if open != nil && open.arrived >= size && c.at > last && c.at-open.start >= int64(time.Second) {
			end(c.at)
		}
		open, last = cmp.Or(open, &stretch{start: c.at}), c.at
		open.add(float64(c.latency), random)
		if !p.timing.atEnd && len(ends) < maxUnfinished {
			ends = append(ends, c.at+int64(float64(c.latency)*1e9))
		} else {
			open.finished++
		}
	}
	if len(all) == 0 && open != nil { // otherwise the last is left out, as too short to give a rate
		end(max(last, open.start+int64(time.Second)))
	}
	return all, c.err
}

func (s *stretch) add(latency float64, random *rand.Rand) {
	s.arrived++
	if len(s.latencies) < maxSamples {
		s.latencies = append(s.latencies, latency)
	} else if i := random.IntN(s.arrived); i < maxSamples {
		s.latencies[i] = latency
	}
}

// fitTo tells the stretches in which a queue stood from the calm ones. The quietest third of those give the
// latency of an idle service. The others give its capacity, since a service with a queue finishes all that it can.
func fitTo(all []*stretch) *Fit {
	if len(all) == 0 {
		return &Fit{}
	}
	f := &Fit{}
	calm, queued := divide(all)
	for _, s := range queued {
		f.SlowSeconds += s.seconds
	}
	slices.SortStableFunc(calm, func(a, b *stretch) int { return cmp.Compare(a.rate(), b.rate()) })
	var idle []float64
	for _, s := range calm[:(len(calm)+2)/3] {
		idle = append(idle, s.latencies...)
	}
	slices.Sort(idle)
	rates := measured(calm, (*stretch).rate)
	f.Mean, f.P99, f.Work, f.Carried = mean(idle), rank(idle, 0.99), mixOf(idle), rank(rates, 0.9)
	if len(queued) >= minQueued {
		if rate := sustained(queued); rate >= overQuiet*rank(rates, 0.25) && rate >= nearBusy*rank(rates, 0.75) {
			f.Capacity = rate
		}
	}
	return f
}

// divide leaves out the stretches in which a queue began or ended, which are neither, unless no other is calm.
func divide(all []*stretch) (calm, queued []*stretch) {
	usual := rank(measured(all, (*stretch).mean), 0.1)
	slow := func(s *stretch) bool { return rank(s.latencies, 0.1) > standing*usual }
	for i, s := range all {
		switch around := all[max(0, i-1):min(i+2, len(all))]; {
		case !slices.ContainsFunc(around, slow):
			calm = append(calm, s)
		case slow(s) && slow(around[0]) && slow(around[len(around)-1]):
			queued = append(queued, s)
		}
	}
	if len(calm) == 0 {
		calm = slices.DeleteFunc(slices.Clone(all), slow)
	}
	return calm, queued
}

// sustained is the median rate of groups of stretches. One alone is too lumpy where times are whole seconds.
func sustained(all []*stretch) float64 {
	const group = 10
	var groups []*stretch
	for members := range slices.Chunk(all, group) {
		sum := new(stretch)
		for _, s := range members {
			sum.finished, sum.seconds = sum.finished+s.finished, sum.seconds+s.seconds
		}
		groups = append(groups, sum)
	}
	return rank(measured(groups, (*stretch).rate), 0.5)
}

// mixOf keeps the shape of sorted latencies, however odd, as a few kinds of work. They are finer in the tail.
func mixOf(sorted []float64) (mix []sim.Work) {
	from := 0
	for _, share := range []float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.96, 0.98, 0.987, 0.993, 0.998, 1} {
		if to := int(share * float64(len(sorted))); to > from {
			mix = append(mix, sim.Work{Mean: time.Duration(mean(sorted[from:to]) * 1e9), Share: float64(to - from)})
			from = to
		}
	}
	return mix
}

// measured gives a figure of each stretch, sorted.
func measured(all []*stretch, of func(*stretch) float64) []float64 {
	values := make([]float64, len(all))
	for i, s := range all {
		values[i] = of(s)
	}
	slices.Sort(values)
	return values
}

// rank gives the value that a share of the sorted ones are below.
func rank(sorted []float64, share float64) float64 { return sorted[int(share*float64(len(sorted)))] }

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}
