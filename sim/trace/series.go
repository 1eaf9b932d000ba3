package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"time"
)

// interval is a stretch of time with a number of requests, not yet scaled.
type interval struct {
	start, width int64
	count        float64
}

// series reads the intervals of a trace of any kind, within its range.
// For requests, each distinct time is an interval as wide as the trace's step, which may be zero.
type series struct {
	*Trace
	rows *cursor

	// counters has the latest value of each, and previous the time of the rows before.
	counters map[string]float64
	previous int64
	resets   int
}

func (t *Trace) series() *series { return &series{Trace: t, rows: t.rows.open()} }

// next gives io.EOF at the end.
func (s *series) next() (interval, error) {
	for s.rows.ok {
		v, err := s.uncut()
		switch {
		case err != nil:
			return v, err
		case v.start >= s.to:
			return v, io.EOF
		case s.Summary.Kind == kindRequests:
			if v.start >= s.from {
				return v, nil
			}
		case v.width > 0 && v.start+v.width > s.from:
			start, end := max(v.start, s.from), min(v.start+v.width, s.to)
			if end-start != v.width {
				v.count *= float64(end-start) / float64(v.width)
			}
			if end > start {
				return interval{start, end - start, v.count}, nil
			}
		}
	}
	return interval{}, cmp.Or(s.rows.err, io.EOF)
}

// uncut gathers the rows of one time into an interval, whether or not it is in the range.
func (s *series) uncut() (interval, error) {
	c, kind := s.rows, s.Summary.Kind
	if kind == kindCounter {
		return s.increase()
	}
	v := interval{start: c.at, width: s.step}
	for ; c.ok && c.at == v.start; c.next() {
		if kind == kindRequests {
			v.count++
		} else {
			v.count += c.value
		}
	}
	if kind != kindRequests && c.ok && c.at-v.start < s.step+s.step/2 {
		v.width = c.at - v.start // clocks jitter, and months differ
	}
	if kind == kindRate {
		v.count *= float64(v.width) / float64(s.rateUnit)
	}
	return v, nil
}

// increase adds up how far each counter rose since the time before. After a reset a counter
// is taken to have started from zero.
func (s *series) increase() (interval, error) {
	c, now := s.rows, s.rows.at
	if s.counters == nil {
		s.counters, s.previous = map[string]float64{}, now
	}
	v := interval{start: s.previous, width: now - s.previous}
	for s.previous = now; c.ok && c.at == now; c.next() {
		before, seen := s.counters[string(c.key)]
		switch {
		case seen && c.value >= before:
			v.count += c.value - before
		case seen:
			v.count += c.value
			s.resets++
		case len(s.counters) == maxCounter:
			return v, fmt.Errorf("line %d: more than %d counters", c.line, maxCounter)
		}
		s.counters[string(c.key)] = c.value
	}
	return v, nil
}

// Counts gives the requests in each step of time from Summary.Start on, multiplied by Options.Scale.
// A step for which a series has no row is NaN. Options.Speed does not apply. The step must be positive.
func (t *Trace) Counts(step time.Duration) iter.Seq2[float64, error] {
	return func(yield func(float64, error) bool) {
		s := t.series()
		v, err := s.next()
		for start := v.start; err == nil; start += int64(step) {
			count := 0.0
			if v.start-start >= int64(step) && t.Summary.Kind != kindRequests {
				count = math.NaN()
			}
			for err == nil && v.start-start < int64(step) {
				if room := int64(step) - (v.start - start); v.width > room {
					part := v.count * float64(room) / float64(v.width)
					count += part
					v = interval{v.start + room, v.width - room, v.count - part}
					break
				}
				count += v.count
				v, err = s.next()
			}
			if !yield(count*t.options.Scale, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(0, err)
		}
	}
}
