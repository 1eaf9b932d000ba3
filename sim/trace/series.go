package trace

import (
	"errors"
	"fmt"
	"io"
	"iter"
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
		case s.Summary.Kind == Requests:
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
	if s.rows.err != nil {
		return interval{}, s.rows.err
	}
	return interval{}, io.EOF
}

func (s *series) uncut() (interval, error) {
	c, kind := s.rows, s.Summary.Kind
	if kind == Counter {
		return s.increase()
	}
	v := interval{start: c.at, width: s.step}
	for ; c.ok && c.at == v.start; c.next() {
		if kind == Requests {
			v.count++
		} else {
			v.count += c.value
		}
	}
	if kind != Requests && c.ok && c.at-v.start < s.step+s.step/2 {
		v.width = c.at - v.start // clocks jitter, and months differ
	}
	if kind == Rate {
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

// Bucket is the traffic in one step of time.
type Bucket struct {
	Start time.Time
	Count float64
	// Missing is set when a series has no row for any of the bucket.
	Missing bool
}

// Buckets gives the trace as counts at a fixed step, from its start, with no bucket left out.
// A step of zero is the series' own, or a minute for a trace of requests.
// Counts are multiplied by Options.Scale; Options.Speed does not apply.
func (t *Trace) Buckets(step time.Duration) iter.Seq2[Bucket, error] {
	width, requests := int64(step), t.Summary.Kind == Requests
	if width <= 0 {
		if width = t.step; requests {
			width = int64(time.Minute)
		}
	}
	return func(yield func(Bucket, error) bool) {
		s := t.series()
		v, err := s.next()
		for start := v.start; err == nil; start += width {
			b := Bucket{Start: time.Unix(0, start).In(t.Summary.Start.Location()), Missing: !requests}
			for err == nil && v.start-start < width {
				b.Missing = false
				if room := width - (v.start - start); v.width > room {
					part := v.count * float64(room) / float64(v.width)
					b.Count += part
					v = interval{v.start + room, v.width - room, v.count - part}
					break
				}
				b.Count += v.count
				v, err = s.next()
			}
			if b.Count *= t.options.Scale; !yield(b, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Bucket{}, err)
		}
	}
}
