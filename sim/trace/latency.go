package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// noLatency, as Options.Latency, leaves a log's latencies unread.
	noLatency = "none"
	// untimed is the latency of a request that has none.
	untimed = -1
	// maxLatency is far beyond any request, so a larger one means that the unit is wrong.
	maxLatency = 24 * time.Hour

	// latencyNames are in order of preference. A name may also end with a unit.
	latencyNames = "latency requesttime responsetime duration elapsed timetaken upstreamresponsetime"
	statusNames  = "status statuscode responsecode scstatus downstreamstatus datatagsstatus"
)

// timing is how a file records latencies.
type timing struct {
	column string
	// unit is that of bare numbers.
	unit time.Duration
	// atEnd is set if a row's time is when the request ended.
	atEnd bool
}

// chooseLatency finds any columns of latencies and statuses. What a format or a tool is known to write comes first.
func (p *parser) chooseLatency(names []string, known timing) error {
	o, c := p.options, &p.columns
	named := o.Latency != "" && o.Latency != noLatency
	switch {
	case named && p.summary.Kind != kindRequests:
		return fmt.Errorf("--trace.latency needs a row for each request, but these are read as a %s", p.summary.Kind)
	case named && find(names, o.Latency) < 0:
		return fmt.Errorf("--trace.latency: no column %s among %s", quote(o.Latency), list(names))
	case o.Latency == noLatency || p.summary.Kind != kindRequests:
		return nil
	}
	column := find(names, cmp.Or(o.Latency, known.column))
	if column < 0 {
		column = byStem(names, latencyNames)
	}
	if column < 0 || column == c.time {
		return nil
	}
	switch name := names[column]; {
	case column == find(names, known.column):
		p.timing = known
	case among(fold(name), "requesttime upstreamresponsetime"): // nginx's
		p.timing = timing{unit: time.Second, atEnd: true}
	}
	p.timing.unit = cmp.Or(o.LatencyUnit, unitOf(names[column]), p.timing.unit)
	p.timing.atEnd = o.Logged == loggedAtEnd || o.Logged == "" && p.timing.atEnd && !strings.HasPrefix(fold(names[c.time]), "start")
	c.latency, c.status = column, byStem(names, statusNames)
	return nil
}

// latencyOf gives a row's latency in seconds, or untimed. The request came whatever the cell says,
// so one that cannot be read is counted and does not make the row bad.
func (p *parser) latencyOf(cells []string) (float64, error) {
	cell := optional(cells, p.columns.latency)
	if missing(cell) || cell[0] == '-' { // balancers write -1
		return untimed, nil
	}
	number, unit := cell, p.timing.unit
	if strings.HasSuffix(cell, "s") {
		whole, err := time.ParseDuration(cell)
		if err == nil && whole <= maxLatency {
			return whole.Seconds(), nil
		}
		var name string
		number, name, _ = strings.Cut(cell, " ")
		unit, _ = time.ParseDuration("1" + name)
	}
	reader := &p.numbers
	if !p.semicolons { // a list of latencies, as nginx writes, must not pass for a decimal comma
		reader = &numbers{mark: convention{choice: cmp.Or(p.numbers.mark.choice, ".")}}
	}
	n, err := reader.parse(number)
	switch seconds := n * unit.Seconds(); {
	case errors.As(err, new(fatal)):
		return untimed, err
	case err != nil || seconds > maxLatency.Seconds():
		p.unreadLatencies.add(p.line)
	case unit == 0:
		p.unitless = true
	default:
		return seconds, nil
	}
	return untimed, nil
}

// served is false for a refusal, a failure or a client that left, whose latencies are not those of the work.
func (p *parser) served(cells []string) bool {
	status := optional(cells, p.columns.status)
	return !strings.HasPrefix(status, "5") && !slices.Contains([]string{"429", "499", "0", "KO"}, status)
}

func optional(cells []string, column int) string {
	if column < 0 || column >= len(cells) {
		return ""
	}
	return cells[column]
}

// backdate moves rows that are dated at their ends back to their starts, if load made a queue or the options ask.
// Otherwise the replay of a saturated service would offer only what it finished.
func (p *parser) backdate() error {
	queued := p.summary.Fit != nil && p.summary.Fit.Capacity > 0
	if !p.timing.atEnd || !queued && p.options.Logged != loggedAtEnd {
		return nil
	}
	p.note("Times are taken as when requests ended, so each is moved back by its latency: see --trace.logged.")
	logged := p.rows
	defer logged.close()
	p.rows = spool{}
	c, random := logged.open(), rand.New(rand.NewPCG(1, 1))
	for ; c.ok; c.next() {
		r, back := c.row, time.Duration(max(0, float64(c.latency))*1e9)
		if p.grain > 0 { // rounding every latency the same way would pile two seconds of a long queue into one
			back = (back + time.Duration(random.Int64N(p.grain))).Truncate(time.Duration(p.grain))
		}
		r.at = max(0, r.at-int64(back))
		if err := p.rows.add(r, string(c.key)); err != nil {
			return err
		}
	}
	p.rows.sort()
	return c.err
}
