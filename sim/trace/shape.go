package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// shapeSample is the number of times from which the step is told.
const shapeSample = 10_000

// pattern is what the first rows look like.
type pattern struct {
	gaps               []int64
	rows, rises, falls int
	// fractions is set if any value is not a whole number.
	fractions bool
}

func (p *parser) sample() (pattern, error) {
	var seen pattern
	var last row
	previous := map[string]float64{}
	c := p.rows.open()
	for ; c.ok && len(seen.gaps) < shapeSample && len(previous) < maxCounter; c.next() {
		seen.rows++
		if seen.rows > 1 && c.at != last.at {
			seen.gaps = append(seen.gaps, c.at-last.at)
		}
		last = c.row
		if p.summary.Kind == kindRequests {
			continue
		}
		if before, ok := previous[string(c.key)]; ok && c.value > before {
			seen.rises++
		} else if ok && c.value < before {
			seen.falls++
		}
		previous[string(c.key)] = c.value
		seen.fractions = seen.fractions || c.value != math.Trunc(c.value)
	}
	slices.Sort(seen.gaps)
	return seen, c.err
}

// step finds the interval of which nearly all gaps are nearly multiples.
func (seen pattern) step() (step int64, regular bool) {
	if len(seen.gaps) == 0 {
		return 0, false
	}
	median := seen.gaps[(len(seen.gaps)-1)/2]
	for _, step := range []int64{median, seen.gaps[len(seen.gaps)/10]} {
		fit := 0
		for _, gap := range seen.gaps {
			if n := float64(gap) / float64(step); n > 0.5 && math.Abs(n-math.Round(n)) <= 0.2 {
				fit++
			}
		}
		if fit*10 >= len(seen.gaps)*8 {
			return step, true
		}
	}
	return median, false
}

// shape finds the step, and checks that the rows behave as their kind should.
func (p *parser) shape() error {
	seen, err := p.sample()
	if err != nil {
		return err
	}
	s, value := p.summary, quote(p.summary.Columns["value"])
	step, regular := seen.step()
	switch n := len(seen.gaps); {
	case s.Kind == kindRequests:
		return p.shapeRequests(seen, step)
	case s.Kind == kindCounter:
		if seen.falls > 2 && seen.falls*4 > seen.rises && (p.kindGuessed || p.columns.key < 0) {
			return fmt.Errorf("column %s falls too often to be a counter: give --trace.kind=count or rate or, "+
				"if it mixes several counters, name the column that tells them apart with --trace.key", value)
		}
	case p.vague && seen.rises >= 9 && seen.falls*20 <= seen.rises:
		return fmt.Errorf("column %s hardly ever falls, so it may be a running total: give --trace.kind=counter, count or rate", value)
	case p.vague && s.Kind == kindCount && seen.rows >= 2*(n+1):
		return fmt.Errorf("many rows share a time: give --trace.kind=count or rate to add up column %s, "+
			"or --trace.kind=requests if each row is one request", value)
	case p.options.Step == 0 && (n == 0 || !regular && s.Kind == kindCount):
		return fmt.Errorf("cannot tell what interval each value of column %s covers: give --trace.step, "+
			"or --trace.kind=requests if each row is one request", value)
	}
	p.step = step
	if p.options.Step > 0 {
		p.step = int64(min(p.options.Step, 366*24*time.Hour))
	}
	if p.vague && s.Kind == kindCount && seen.fractions && p.step != int64(time.Second) {
		return fmt.Errorf("column %s has fractions, so it may be a rate: give --trace.kind=rate if it is requests a second, "+
			"or --trace.kind=count if it is the requests in each %v", value, time.Duration(p.step))
	}
	if seen.rows > len(seen.gaps)+1 && !p.sameTimeTwice {
		p.note("Rows with the same time are added together.")
	}
	return nil
}

// shapeRequests checks that the rows can be single requests, and finds the unit to which their times were rounded.
func (p *parser) shapeRequests(seen pattern, step int64) error {
	n, sign := len(seen.gaps), ""
	switch {
	case !p.kindGuessed || n < 2:
	case step >= int64(time.Second) && seen.gaps[n*8/10]-seen.gaps[n/10] <= step/10 && // a poller's clock jitters
		(seen.rows <= n+1+n/10 || step >= int64(time.Minute) && seen.rows < 20*n):
		sign = fmt.Sprintf("the rows are evenly spaced, %v apart", time.Duration(step))
	case p.grain == int64(time.Minute) && seen.rows == n+1:
		sign = "each row has a whole minute to itself"
	}
	if sign != "" {
		return fmt.Errorf("%s, so they may be intervals: name the column of counts or rates with --trace.value, among %s, "+
			"or give --trace.kind=requests if each row is one request", sign, list(p.names))
	}
	if p.clock.dated && !p.clock.timed && seen.rows > 1 {
		return fmt.Errorf("column %s has dates with no time of day: put that in the same column, or in one called time, "+
			"or name a column of daily counts with --trace.value", quote(p.summary.Columns["time"]))
	}
	p.step = p.grain
	if n < 10 { // a few whole minutes may be chance
		p.step = min(p.step, int64(time.Second))
	}
	return nil
}

// cut works out the range to keep.
func (p *parser) cut() error {
	c := p.rows.open()
	sinceStart := func(d time.Duration) int64 { return c.at + min(int64(d), latest-c.at) }
	o := Options{From: cmp.Or(p.options.From, "0s"), To: p.options.To, Zone: p.clock.location(), DateOrder: p.clock.order.choice}
	var err error
	p.from, p.to, err = o.bounds("such as 90m", sinceStart)
	return cmp.Or(c.err, err)
}

// bounds reads From and To; an empty To is no bound. A duration is placed by relative, and described by hint.
func (o *Options) bounds(hint string, relative func(time.Duration) int64) (from, to int64, err error) {
	parse := func(flag, text string) (int64, error) {
		if d, err := model.ParseDuration(text); err == nil {
			return relative(time.Duration(d)), nil
		}
		c := clock{zone: o.Zone, order: convention{choice: o.DateOrder}}
		at, err := c.parse(text)
		if err == nil && c.order.unsettled() != nil {
			err = fmt.Errorf("%s is ambiguous: write it as YYYY-MM-DD", quote(text))
		}
		if err != nil {
			return 0, fmt.Errorf("--trace.%s is neither a time nor a duration %s: %w", flag, hint, err)
		}
		return at, nil
	}
	from, err = parse("from", o.From)
	if err != nil || o.To == "" {
		return from, math.MaxInt64, err
	}
	to, err = parse("to", o.To)
	return from, to, err
}
