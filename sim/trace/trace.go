// Package trace reads recorded traffic, to describe it or to replay it in the simulator.
//
// A trace is read once, as a stream, into compact rows that are sorted by time and kept in a
// temporary file when there are many. So rows may come in any order, standard input can be
// replayed many times, and every fault in a file is found before a simulation starts.
// docs/traces.md lists the formats.
package trace

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Kind is what a row stands for.
type Kind string

// The kinds.
const (
	Requests Kind = "requests" // one request
	Count    Kind = "count"    // the number of requests in an interval
	Rate     Kind = "rate"     // their rate during an interval
	Counter  Kind = "counter"  // the number so far, which may reset
)

// Options say how to read a trace. The zero value works everything out from the file, and fails
// where the file is ambiguous. Errors name an option by its flag: TimeUnit is --trace.time-unit.
type Options struct {
	// Time and Value name columns, in any letter case. A nested JSON field is "a.b",
	// and the columns of a file without a header are "1", "2" and so on.
	Time, Value string
	Kind        Kind
	// Cost is the column charged against the rate, Work the one to which service time is
	// proportional, and Key the one that holds the limiter's key or tells counters apart.
	Cost, Work, Key string
	// Where, as COLUMN=VALUE, keeps only the rows that match.
	Where string

	// TimeUnit is that of times written as numbers.
	TimeUnit time.Duration
	// RateUnit is the time that a rate is per.
	RateUnit time.Duration
	// Step is the length of the interval that a count or a rate covers.
	Step time.Duration
	// Zone is that of times that state no offset. Nil means UTC.
	Zone *time.Location
	// DateOrder is "dmy" or "mdy", and Decimal is "." or ",".
	DateOrder, Decimal string
	// SkipBad lists bad rows in the Summary, instead of failing at the first.
	SkipBad bool

	// From and To cut the trace. Each is a time, or a duration since the trace's start.
	From, To string
	// Scale multiplies the rate. Speed shortens the trace and keeps its rates. Zero means 1.
	Scale, Speed float64
}

// Validate reports an option that is wrong for any file.
func (o *Options) Validate() error {
	for _, factor := range []float64{o.Scale, o.Speed} {
		if factor != 0 && !(factor >= 1e-6 && factor <= 1e6) {
			return errors.New("--trace.scale and --trace.speed must be between 0.000001 and 1000000")
		}
	}
	switch {
	case o.TimeUnit < 0 || o.RateUnit < 0 || o.Step < 0:
		return errors.New("--trace.time-unit, --trace.rate-unit and --trace.step must be positive")
	case o.Kind != "" && o.Kind != Requests && o.Kind != Count && o.Kind != Rate && o.Kind != Counter:
		return fmt.Errorf("--trace.kind is %q: use requests, count, rate or counter", o.Kind)
	case o.DateOrder != "" && o.DateOrder != dayFirst && o.DateOrder != monthFirst:
		return fmt.Errorf("--trace.date-order is %q: use dmy or mdy", o.DateOrder)
	case o.Decimal != "" && o.Decimal != "." && o.Decimal != ",":
		return fmt.Errorf("--trace.decimal is %q: use . or ,", o.Decimal)
	}
	return nil
}

// Trace is traffic that has been read. Its methods may be called concurrently, until Close.
type Trace struct {
	Summary Summary

	options Options
	rows    spool
	// step is the interval of a series or, for requests, the coarse unit to which times were rounded.
	step     int64
	rateUnit time.Duration
	from, to int64
	meanWork float64
}

// Open reads the file at path, or standard input if path is "-".
func Open(ctx context.Context, path string, o Options) (*Trace, error) {
	if path == "-" {
		return Read(ctx, "standard input", os.Stdin, o)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(ctx, path, f, o)
}

// Read reads a trace, which errors will call name. If a late row shows that earlier dates or
// numbers were misread, Read starts again when r can seek, and otherwise fails.
func Read(ctx context.Context, name string, r io.Reader, o Options) (*Trace, error) {
	for {
		t, err := build(name, o, func(p *parser) error { return p.file(ctx, r) })
		var late *lateEvidence
		if !errors.As(err, &late) {
			return t, err
		}
		seeker, ok := r.(io.Seeker)
		if !ok {
			return nil, err
		}
		if _, seekErr := seeker.Seek(0, io.SeekStart); seekErr != nil {
			return nil, err
		}
		if late.choice == dayFirst || late.choice == monthFirst {
			o.DateOrder = late.choice
		} else {
			o.Decimal = late.choice
		}
	}
}

// build makes a trace of the rows that fill gives to a parser.
func build(name string, o Options, fill func(*parser) error) (*Trace, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	o.Scale, o.Speed = cmp.Or(o.Scale, 1), cmp.Or(o.Speed, 1)
	t := &Trace{options: o, Summary: Summary{Name: name, Scale: o.Scale, Speed: o.Speed}}
	p := newParser(t)
	err := fill(p)
	if err == nil {
		err = p.finish()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), t.Close())
	}
	return t, nil
}

// Close releases the temporary file, if there is one.
func (t *Trace) Close() error { return t.rows.close() }

// file reads any format.
func (p *parser) file(ctx context.Context, r io.Reader) error {
	raw := bufio.NewReader(r)
	r = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" { // an error comes again at the next read
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return err
		}
		r, p.summary.Gzip = unzipped, true
	}
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), headSize)
	head, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return p.text(ctx, string(head), text)
}
