package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// The values of Options.Kind and Summary.Kind.
const (
	kindRequests = "requests"
	kindCount    = "count"
	kindRate     = "rate"
	kindCounter  = "counter"
)

// The values of Options.Logged.
const loggedAtStart, loggedAtEnd = "start", "end"

// Options say how to read a trace. The zero value works everything out from the file, and fails
// where the file is ambiguous. Errors name an option by its flag: TimeUnit is --trace.time-unit.
type Options struct {
	// Time and Value name columns, in any letter case. A nested JSON field is "a.b",
	// and the columns of a file without a header are "1", "2" and so on.
	Time, Value string
	// Kind is what a row stands for: "requests" (one each), the "count" or "rate" of them in an
	// interval, or a "counter" of those so far.
	Kind string
	// Cost is the column charged against the rate, Work the one to which service time is
	// proportional, and Key the one that holds the limiter's key or tells counters apart.
	Cost, Work, Key string
	// Tokens asks for the lengths of each request's prompt and output, for a sim.Model.
	// Prompt and Output name their columns, unless those have well-known names.
	Tokens         bool
	Prompt, Output string
	// Latency names the column to which a service is fitted, unless that has a well-known name. "none" reads no latencies.
	// Logged is "start" or "end", for when a request's time was taken.
	Latency, Logged string
	LatencyUnit     time.Duration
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
	case o.TimeUnit < 0 || o.RateUnit < 0 || o.Step < 0 || o.LatencyUnit < 0:
		return errors.New("--trace.step and the units must be positive")
	case o.Logged != "" && o.Logged != loggedAtStart && o.Logged != loggedAtEnd:
		return fmt.Errorf("--trace.logged is %q: use start or end", o.Logged)
	case !slices.Contains([]string{"", kindRequests, kindCount, kindRate, kindCounter}, o.Kind):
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
	// from and to are the range to keep. Like every int64 time here, they are nanoseconds since 1970.
	from, to int64
	// meanWork is that of the work column, or zero.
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
		t, err := build(name, o, func(p *parser) error { return p.readFile(ctx, r) })
		late, misread := errors.AsType[*lateEvidence](err)
		seeker, canSeek := r.(io.Seeker)
		if !misread || !canSeek {
			return t, err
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
	p := &parser{
		Trace: t, options: &t.options, summary: &t.Summary, likelyTime: -1, likelyClock: -1, place: "line", grain: int64(time.Minute),
		clock:   clock{zone: o.Zone, unit: o.TimeUnit, order: convention{choice: o.DateOrder}},
		numbers: numbers{mark: convention{choice: o.Decimal}},
	}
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
