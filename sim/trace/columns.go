package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// columns are indexes into a row, or -1.
type columns struct {
	// clock holds the time of day when time holds only the date.
	time, clock, value, cost, work, key, prompt, output, latency, status int
	filters                                                              []filter
	// last is the highest index that a row must reach. It may lack a latency and a status.
	last int
}

type filter struct {
	column int
	equals string
}

func (c *columns) used() []int {
	used := []int{c.time, c.clock, c.value, c.cost, c.work, c.key, c.prompt, c.output, c.latency, c.status}
	for _, f := range c.filters {
		used = append(used, f.column)
	}
	return slices.DeleteFunc(used, func(i int) bool { return i < 0 })
}

// choose decides which columns to read, and as what.
func (p *parser) choose(names []string) error {
	o, c, known := p.options, &p.columns, toolOf(names, p.k6Metric())
	if known.name != "" {
		p.summary.Format = known.name + " " + p.summary.Format
	}
	o.Time = cmp.Or(o.Time, known.time)
	if o.Value == "" && o.Kind == "" {
		o.Value, o.Kind = known.value, known.kind
	}
	p.sameTimeTwice = known.kind == kindCounter
	var err error
	named := func(flag, name string) int {
		i := find(names, name)
		if name != "" && i < 0 && err == nil {
			err = fmt.Errorf("--trace.%s: no column %s among %s", flag, quote(name), list(names))
		}
		return i
	}
	tokens := func(flag, name, usual string) int {
		if name != "" || !o.Tokens {
			return named(flag, name)
		}
		i := slices.IndexFunc(names, func(name string) bool { return among(fold(name), usual) })
		if i < 0 && err == nil {
			err = fmt.Errorf("no column of %s tokens: name it with --trace.%[1]s, among %s", flag, list(names))
		}
		return i
	}
	*c = columns{time: named("time", o.Time), clock: -1, latency: -1, status: -1, value: named("value", o.Value),
		cost: named("cost", o.Cost), work: named("work", o.Work), key: named("key", o.Key),
		prompt: tokens("prompt", o.Prompt, promptNames), output: tokens("output", o.Output, outputNames)}
	for _, where := range append(known.where, o.Where) {
		name, value, ok := strings.Cut(where, "=")
		if ok && name != "" {
			c.filters = append(c.filters, filter{named("where", name), value})
			p.summary.Where = append(p.summary.Where, where)
		} else if where != "" {
			return fmt.Errorf("--trace.where is %q: write COLUMN=VALUE", where)
		}
	}
	if err != nil {
		return err
	}
	if err := p.chooseTime(names); err != nil {
		return err
	}
	p.clock.smallUnit = cmp.Or(known.smallUnit, unitOf(names[c.time]))
	if err := p.chooseValue(names); err != nil {
		return err
	}
	c.last, p.names = slices.Max(c.used()), names
	if err := p.chooseLatency(names, cmp.Or(p.formatTiming, known.timing)); err != nil {
		return err
	}
	p.summary.Columns = map[string]string{}
	for role, i := range map[string]int{"time": c.time, "clock": c.clock, "value": c.value, "cost": c.cost, "work": c.work, "key": c.key,
		"prompt": c.prompt, "output": c.output, "latency": c.latency} {
		if i >= 0 {
			p.summary.Columns[role] = names[i]
		}
	}
	return nil
}

func (p *parser) chooseTime(names []string) error {
	c := &p.columns
	if c.time < 0 {
		c.time = p.timeColumn(names)
		if c.time < 0 {
			c.time, c.clock = p.likelyTime, p.likelyClock
		}
		if date := find(names, "date"); c.time >= 0 && date >= 0 && fold(names[c.time]) == "time" {
			c.time, c.clock = date, c.time
		}
	}
	if c.time < 0 {
		return fmt.Errorf("no column of times: name it with --trace.time, among %s", list(names))
	}
	return nil
}

// checkTimeColumn refuses a column that was chosen by its name but looks like latencies, if another could be the times.
func (p *parser) checkTimeColumn() error {
	if p.options.Time != "" || !p.clock.relative || p.summary.OutOfOrderRows*4 < p.summary.Rows {
		return nil
	}
	others := slices.Clone(p.names)
	others[p.columns.time] = ""
	if other := max(p.timeColumn(others), p.likelyTime); other >= 0 && other != p.columns.time {
		return fmt.Errorf("column %s has small numbers in no order, so it may be durations: name the column of times, "+
			"such as %s, with --trace.time", quote(p.names[p.columns.time]), quote(p.names[other]))
	}
	return nil
}

// timeNames are in order of preference. A name may also end with a unit.
const timeNames = "timestamp datetime time ts timeiso8601 timelocal starttime startedat start arrivaltime arrival " +
	"eventtime timegenerated createdat epoch unixtime msec date period bucket t seconds second minute offset"

func (p *parser) timeColumn(names []string) int {
	if p.options.Time != "" {
		return find(names, p.options.Time)
	}
	return byStem(names, timeNames)
}

// byStem finds the first of the wanted names, in order of preference, with or without a unit at its end.
func byStem(names []string, wanted string) int {
	stems := make([]string, len(names))
	for i, name := range names {
		words := wordsOf(name)
		if n := len(words); n > 1 && (unitOf(name) != 0 || words[n-1] == "utc") {
			words = words[:n-1]
		}
		stems[i] = strings.Join(words, "")
	}
	for name := range strings.FieldsSeq(wanted) {
		if i := slices.Index(stems, name); i >= 0 {
			return i
		}
	}
	return -1
}

func (p *parser) chooseValue(names []string) error {
	o, c := p.options, &p.columns
	if o.Kind == kindRequests {
		p.summary.Kind, c.value = kindRequests, -1
		return nil
	}
	var others []int
	for i, name := range names {
		if name != "" && !slices.Contains(c.used(), i) {
			others = append(others, i)
		}
	}
	if c.value < 0 {
		likely := slices.DeleteFunc(slices.Clone(others), func(i int) bool {
			kind, _ := kindOf(names[i])
			return kind == "" && p.shownUnits[i] == 0
		})
		switch {
		case len(likely) == 1:
			c.value = likely[0]
		case len(others) == 1 && (o.Kind != "" || p.barePairs || strings.Contains(names[others[0]], "rate(")):
			c.value = others[0]
		case len(likely) > 1 || o.Kind != "":
			return fmt.Errorf("cannot tell which column counts requests: name it with --trace.value, among %s, "+
				"or give --trace.kind=requests if each row is one", list(names))
		default:
			p.summary.Kind, p.kindGuessed = kindRequests, len(others) > 0
			return nil
		}
	}
	kind, per := kindOf(names[c.value])
	per = cmp.Or(o.RateUnit, p.shownUnits[c.value], per, perUnit(names[c.value]), rateWithin(names[c.value]))
	if per != 0 {
		kind = kindRate
	}
	if o.Kind == "" && o.RateUnit == 0 && strings.Contains(names[c.value], "increase(") {
		return errIncrease
	}
	p.summary.Kind, p.kindGuessed = cmp.Or(o.Kind, kind, kindCount), o.Kind == "" && kind != kindRate
	p.vague = o.Kind == "" && kind != kindRate && !strings.Contains(fold(names[c.value]), "count")
	p.rateUnit = cmp.Or(per, time.Second)
	if max(c.cost, c.work, c.prompt, c.output) >= 0 {
		return fmt.Errorf("counts of tokens, --trace.cost and --trace.work need a row for each request, but column %s is read as a %s: "+
			"give --trace.kind=requests if it is not", quote(names[c.value]), p.summary.Kind)
	}
	return nil
}
