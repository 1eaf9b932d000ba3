package trace

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/flyball/flyball/sim"
)

// Summary describes a trace after it was cut and scaled, and says how it was read.
type Summary struct {
	Name string `json:"name"`

	Requests float64 `json:"requests"`
	// SpanSeconds runs from the first request to the last or, for a series, to the end of its last interval.
	SpanSeconds float64 `json:"span_seconds"`
	// MeanRate and PeakRate are a second. The peak is that of the busiest interval or,
	// for requests, whole second of the clock. PeakMinute, for requests, is the most in a whole minute.
	MeanRate   float64 `json:"mean_rate"`
	PeakRate   float64 `json:"peak_rate"`
	PeakMinute float64 `json:"peak_minute,omitzero"`
	// Start, End and PeakAt are by the file's clock. Times that count from zero fall in 1970.
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	PeakAt time.Time `json:"peak_at"`
	// Cost is the sum of the cost column.
	Cost float64 `json:"cost,omitzero"`
	// Prompt and Output describe the columns of tokens.
	Prompt sim.Tokens `json:"prompt,omitzero"`
	Output sim.Tokens `json:"output,omitzero"`
	// Fit is nil unless the rows have latencies.
	Fit *Fit `json:"fit,omitempty"`

	Format string `json:"format"`
	Gzip   bool   `json:"gzip,omitzero"`
	// Kind is as in Options, but never empty.
	Kind string `json:"kind"`
	// Columns are by role: time, clock, value, cost, work, key, prompt, output and latency.
	Columns map[string]string `json:"columns,omitempty"`
	Where   []string          `json:"where,omitempty"`
	// Times says how times are written, and Relative that they are not dates.
	Times    string `json:"times"`
	Relative bool   `json:"relative,omitzero"`
	// StepSeconds is the interval of a series, and RateUnitSeconds the time that its rates are per.
	StepSeconds     float64 `json:"step_seconds,omitzero"`
	RateUnitSeconds float64 `json:"rate_unit_seconds,omitzero"`
	Scale           float64 `json:"scale"`
	Speed           float64 `json:"speed"`

	// Rows counts those that were used, before any cut, and FilteredRows those that did not match Where.
	Rows         int `json:"rows"`
	FilteredRows int `json:"filtered_rows,omitzero"`
	// OutOfOrderRows counts those earlier than the row before.
	OutOfOrderRows int `json:"out_of_order_rows"`
	// MissingSteps counts the intervals with no row, which are replayed as idle.
	MissingSteps  int `json:"missing_steps"`
	CounterResets int `json:"counter_resets,omitzero"`
	// Silence is nil unless nearly all of the span has no rows. It prints as advice, and its Seconds is the length of the gaps.
	Silence *silence `json:"silence,omitempty"`
	// BadRows counts the rows that Options.SkipBad left out, and Bad describes the first few.
	BadRows int      `json:"bad_rows"`
	Bad     []string `json:"bad,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// totals is what one pass over a trace finds, before scaling. first is negative if it found nothing.
type totals struct {
	first, last, peakAt int64
	count, peak         float64
}

func (p *parser) summarize() error {
	s, o := p.summary, p.options
	measure := p.measureSeries
	if s.Kind == kindRequests {
		measure = p.measureRequests
	}
	sum, err := measure()
	switch {
	case err != nil:
		return err
	case sum.first < 0 && o.From+o.To != "":
		return fmt.Errorf("nothing lies between --trace.from and --trace.to: the trace starts at %s",
			p.clock.time(p.rows.open().at).Format(time.RFC3339))
	case sum.first < 0:
		return errors.New("a counter needs rows at two times or more")
	case float64(sum.last-sum.first)/o.Speed > latest:
		return errors.New("--trace.speed makes the trace longer than 200 years")
	}
	s.Start, s.End, s.PeakAt, s.Relative = p.clock.time(sum.first), p.clock.time(sum.last), p.clock.time(sum.peakAt), p.clock.relative
	s.Requests = math.Round(sum.count*o.Scale/o.Speed*1e3) / 1e3
	s.SpanSeconds = time.Duration(sum.last-sum.first).Seconds() / o.Speed
	if s.SpanSeconds > 0 {
		s.MeanRate = s.Requests / s.SpanSeconds
	}
	s.PeakRate, s.PeakMinute, s.Cost = sum.peak*o.Scale, s.PeakMinute*o.Scale, s.Cost*o.Scale/o.Speed
	p.from = sum.first
	return p.findSilence(sum.first, sum.last)
}

// peak finds the fullest whole unit of the clock.
type peak struct {
	unit, start, end, at int64
	count, most          float64
}

func (k *peak) add(at int64) {
	if at >= k.end {
		k.start = at - at%k.unit
		k.end, k.count = k.start+k.unit, 0
	}
	k.count++
	if k.count > k.most {
		k.most, k.at = k.count, k.start
	}
}

// lengths sums a column of tokens.
type lengths struct{ sum, squares float64 }

func (l *lengths) add(n uint32) { l.sum, l.squares = l.sum+float64(n), l.squares+float64(n)*float64(n) }

func (l *lengths) describe(count float64) sim.Tokens {
	if l.sum == 0 {
		return sim.Tokens{}
	}
	return sim.Tokens{Mean: l.sum / count, Spread: math.Sqrt(max(0, l.squares*count/(l.sum*l.sum)-1))}
}

func (p *parser) measureRequests() (totals, error) {
	sum, work := totals{first: -1}, 0.0
	second, minute := peak{unit: int64(time.Second)}, peak{unit: int64(time.Minute)}
	var prompts, outputs lengths
	c := p.rows.open()
	for ; c.ok && c.at < p.to; c.next() {
		if c.at < p.from {
			continue
		}
		if sum.first < 0 {
			sum.first = c.at
		}
		sum.last, sum.count, work = c.at, sum.count+1, work+c.work
		p.summary.Cost += c.value
		prompts.add(c.prompt)
		outputs.add(c.output)
		second.add(c.at)
		minute.add(c.at)
	}
	sum.peak, sum.peakAt, p.summary.PeakMinute = second.most, second.at, minute.most
	p.summary.Prompt, p.summary.Output = prompts.describe(sum.count), outputs.describe(sum.count)
	if work > 0 {
		p.meanWork = work / sum.count
	}
	if p.step > 0 {
		sum.peak /= time.Duration(p.step).Seconds()
		p.note("Times are rounded to %v, so a replay spreads requests at random over that long.", time.Duration(p.step))
	}
	return sum, c.err
}

func (p *parser) measureSeries() (totals, error) {
	sum, s, intervals := totals{first: -1}, p.summary, p.series()
	s.StepSeconds = time.Duration(p.step).Seconds()
	if s.Kind == kindRate {
		s.RateUnitSeconds = p.rateUnit.Seconds()
	}
	for {
		v, err := intervals.next()
		if errors.Is(err, io.EOF) {
			s.CounterResets = intervals.resets
			return sum, nil
		} else if err != nil {
			return sum, err
		}
		if sum.first < 0 {
			sum.first, sum.peakAt = v.start, v.start
		} else if v.start > sum.last {
			s.MissingSteps += int(math.Round(float64(v.start-sum.last) / float64(p.step)))
		}
		if rate := v.count / time.Duration(v.width).Seconds(); rate > sum.peak {
			sum.peak, sum.peakAt = rate, v.start
		}
		sum.last, sum.count = v.start+v.width, sum.count+v.count
	}
}
