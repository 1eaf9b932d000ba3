package trace

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/flyball/flyball/sim"
)

// Replay gives the trace's arrivals, for sim.Scenario's Arrivals. Where the trace says only how
// many came in an interval, that many are placed in it at random, by the seed.
// If Options.Work named a column, service times are proportional to it, and their mean is meanWork.
func (t *Trace) Replay(meanWork time.Duration) func(seed uint64) (sim.Source, error) {
	return func(seed uint64) (sim.Source, error) {
		r := &replay{options: &t.options, from: t.from, intervals: t.series(), random: rand.New(rand.NewPCG(seed, 0x7472616365)), owed: 0.5}
		if t.Summary.Kind == kindRequests && (t.options.Cost != "" || t.options.Work != "" || t.options.Key != "" || t.Summary.Prompt.Mean > 0) {
			r.details = t.rows.open()
		}
		if t.meanWork > 0 {
			r.workUnit = float64(meanWork) / t.meanWork
		}
		return r, nil
	}
}

// replay is one run's way through the trace. It must not be an io.Closer: the run would close it, and others share the trace.
type replay struct {
	options   *Options
	from      int64
	intervals *series
	random    *rand.Rand

	current interval
	// Of the current interval's total arrivals, left are still to come, in the last share of its width.
	total, left int64
	share       float64
	// owed carries fractions of a request from one interval to the next.
	owed float64

	// details follows the rows behind the arrivals. It is at the current interval's row number taken.
	details  *cursor
	taken    int64
	workUnit float64
	key      string
}

func (r *replay) Next() (sim.Arrival, error) {
	for r.left == 0 {
		if err := r.advance(); err != nil {
			return sim.Arrival{}, err
		}
	}
	at := float64(r.current.start - r.from)
	if r.current.width > 0 {
		// The least of n uniform draws, so that they come out in order without being stored.
		r.share *= math.Exp(-r.random.ExpFloat64() / float64(r.left))
		at += float64(r.current.width) * (1 - r.share)
	}
	a := sim.Arrival{At: time.Duration(at / r.options.Speed)}
	var err error
	if r.details != nil {
		err = r.describe(&a)
	}
	r.left--
	return a, err
}

func (r *replay) advance() (err error) {
	r.current, err = r.intervals.next()
	if err != nil {
		return err
	}
	r.owed += r.current.count * r.options.Scale / r.options.Speed
	r.total = int64(min(r.owed, 1e18))
	r.owed -= float64(r.total)
	r.left, r.share, r.taken = r.total, 1, 0
	if ahead := r.intervals.rows; r.current.width == 0 && float64(r.total) > r.current.count && ahead.ok {
		// Copies of a request would arrive as a burst that the trace never had.
		r.current.width = min(ahead.at-r.current.start, int64(time.Second))
	}
	return nil
}

// describe fills in an arrival from its row. Scaling repeats or skips rows evenly.
func (r *replay) describe(a *sim.Arrival) error {
	c := r.details
	for c.ok && c.at < r.current.start {
		c.next()
	}
	for want := int64(float64(r.total-r.left) * r.current.count / float64(r.total)); c.ok && r.taken < want; r.taken++ {
		c.next()
	}
	if r.key != string(c.key) {
		r.key = string(c.key)
	}
	a.Cost, a.Key = c.value, r.key
	if r.options.Tokens {
		a.Prompt, a.Output = max(1, int(c.prompt)), max(1, int(c.output))
	}
	if r.workUnit > 0 {
		a.Work = max(time.Duration(c.work*r.workUnit), 1)
	}
	return c.err
}
