package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

const (
	maxKey     = 1024    // bytes; a longer key is cut
	maxListed  = 10      // bad rows and warnings in a Summary
	maxValue   = 1e15    // a float64 holds every whole number up to here
	maxCounter = 100_000 // counters that are told apart by their keys
)

// parser turns the cells of any format into a trace's rows.
type parser struct {
	*Trace
	options *Options
	summary *Summary

	names   []string
	columns columns
	clock   clock
	numbers numbers
	// likelyTime and likelyClock are told from the cells, for when no name says which they are.
	likelyTime, likelyClock int
	// shownUnits are by column, for those whose first cells show the unit of a rate.
	shownUnits map[int]time.Duration

	// line is the number of the row in hand, and place is what the format calls one.
	line  int
	place string

	// kindGuessed is set when nothing states the kind, and vague when not even the value's name hints at it.
	kindGuessed, vague bool
	// barePairs is set for a file of times and numbers with no header.
	barePairs bool
	// semicolons is set for a table that has them between its cells, and so may have either decimal mark.
	semicolons bool
	// sameTimeTwice is set for tools that can write one counter twice in a second.
	sameTimeTwice bool

	// formatTiming is what the format says of latencies, and timing what was chosen.
	formatTiming, timing timing
	// k6Durations is set for a file that begins with samples of that metric.
	k6Durations bool
	// timed counts the served rows with a latency, and unitless is set if one was left unread for want of a unit.
	timed    int
	unitless bool

	// keyed is set once a row has had a key.
	keyed bool

	// previous is the time of the row before.
	previous int64
	// grain is the greatest of a minute, a second and zero that divides every time.
	grain int64
	// blanks are the rows of a series that have no value, and others the lines of a log that are not requests.
	blanks, comments, others lineCount
	unreadLatencies          lineCount
}

// lineCount counts lines of one sort, and remembers the first.
type lineCount struct{ count, first int }

func (c *lineCount) add(line int) { c.count, c.first = c.count+1, cmp.Or(c.first, line) }

// noteLines says how many lines of a sort there were, if any.
func (p *parser) noteLines(sort string, c lineCount) {
	if c.count > 0 {
		p.note("%s: %d, from %s %d.", sort, c.count, p.place, c.first)
	}
}

func (p *parser) note(format string, args ...any) {
	p.summary.Notes = append(p.summary.Notes, fmt.Sprintf(format, args...))
}

// fatal is a fault that is not one row's alone, so that skipping the row would not help.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// bad adds the line's number to a row's error, or lists the error and gives nil if the row may be skipped.
func (p *parser) bad(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s %d: %w", p.place, p.line, err)
	switch {
	case errors.As(err, new(fatal)):
		return err
	case !p.options.SkipBad:
		return fmt.Errorf("%w (--trace.skip-bad leaves out such rows, and lists them)", err)
	}
	p.summary.BadRows++
	if p.summary.BadRows <= maxListed {
		p.summary.Bad = append(p.summary.Bad, err.Error())
	}
	return nil
}

// row keeps one row of cells, which are in the order of the names given to choose.
func (p *parser) row(cells []string) (err error) {
	c := &p.columns
	for _, f := range c.filters {
		if !strings.EqualFold(cells[f.column], f.equals) {
			p.summary.FilteredRows++
			return nil
		}
	}
	when := cells[c.time]
	if c.clock >= 0 {
		if clock := cells[c.clock]; len(clock) > 2 && strings.Contains(clock[:3], ":") {
			when += " " + clock
		} else if len(clock) >= len(when) {
			when = clock // a whole timestamp, beside its date
		}
	}
	r := row{line: p.line}
	p.clock.order.line, p.numbers.mark.line = p.line, p.line
	r.at, err = p.clock.parse(when)
	if err != nil {
		return p.inColumn(c.time, err)
	}
	switch {
	case c.value >= 0 && missing(cells[c.value]):
		p.blanks.add(p.line)
		return nil
	case c.value >= 0:
		r.value, err = p.displayedValue(cells[c.value])
	case c.cost >= 0:
		r.value, err = p.numbers.parse(cells[c.cost])
	}
	if err != nil {
		return p.inColumn(max(c.value, c.cost), err) // a trace has one or the other
	}
	var sizes [3]float64
	for i, column := range [...]int{c.work, c.prompt, c.output} {
		if column >= 0 {
			sizes[i], err = p.numbers.parse(cells[column])
		}
		if err != nil {
			return p.inColumn(column, err)
		}
	}
	r.work, r.prompt, r.output = sizes[0], uint32(min(sizes[1], math.MaxInt32)), uint32(min(sizes[2], math.MaxInt32))
	latency, err := p.latencyOf(cells)
	if err != nil {
		return p.inColumn(c.latency, err)
	}
	r.latency = float32(latency)
	if r.latency != untimed && p.served(cells) {
		r.served, p.timed = true, p.timed+1
	}
	key := ""
	if c.key >= 0 {
		key = cells[c.key][:min(len(cells[c.key]), maxKey)]
		p.keyed = p.keyed || !missing(key)
	}
	return p.add(r, key)
}

func (p *parser) inColumn(i int, err error) error {
	return fmt.Errorf("column %s: %w", quote(p.names[i]), err)
}

func (p *parser) add(r row, key string) error {
	if r.at < p.previous {
		p.summary.OutOfOrderRows++
	}
	p.summary.Rows++
	p.previous = r.at
	if p.grain == int64(time.Minute) && r.at%int64(time.Minute) != 0 {
		p.grain = int64(time.Second)
	}
	if r.at%int64(time.Second) != 0 {
		p.grain = 0
	}
	if err := p.rows.add(r, key); err != nil {
		return fatal{err}
	}
	return nil
}

// finish checks what could only be known at the end, and describes the trace.
func (p *parser) finish() error {
	s := p.summary
	switch {
	case s.Rows > 0:
	case s.BadRows > 0:
		return fmt.Errorf("every row is bad, starting with %s", s.Bad[0])
	case s.FilteredRows > 0:
		return fmt.Errorf("no row has %s", strings.Join(s.Where, " and "))
	case p.blanks.count > 0:
		return fmt.Errorf("column %s has no values", quote(s.Columns["value"]))
	default:
		return errors.New("there are no rows with data")
	}
	if err := errors.Join(p.clock.order.unsettled(), p.numbers.mark.unsettled(), p.checkTimeColumn()); err != nil {
		return err
	}
	p.noteLines("Lines that are not requests, left out", p.others)
	p.noteLines("Rows with no value, taken as gaps", p.blanks)
	p.noteLines("Lines that start with #, taken as comments", p.comments)
	p.noteLines("Latencies that cannot be read, left out of any fit", p.unreadLatencies)
	if p.clock.unitGuessed && s.Kind == kindRequests {
		return fmt.Errorf("the times in column %s are small whole numbers: give their unit, as --trace.time-unit=s or ms", quote(s.Columns["time"]))
	}
	if !p.keyed {
		delete(s.Columns, "key")
	}
	s.Times = p.clock.describe()
	p.rows.sort()
	for _, step := range []func() error{p.shape, p.fit, p.backdate, p.cut, p.summarize} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
