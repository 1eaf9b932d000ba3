package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// columns are indexes into a row, or -1.
type columns struct {
	// clock holds the time of day when time holds only the date.
	time, clock, value, cost, work, key int
	filters                             []filter
	last                                int
}

type filter struct {
	column int
	equals string
}

func (c *columns) used() []int {
	used := []int{c.time, c.clock, c.value, c.cost, c.work, c.key}
	for _, f := range c.filters {
		used = append(used, f.column)
	}
	return slices.DeleteFunc(used, func(i int) bool { return i < 0 })
}

// tool is a program whose exports are known by their columns.
type tool struct {
	name  string
	marks []string
	means Options
	where []string
}

func toolOf(names []string) tool {
	for _, t := range []tool{
		{"Locust history", []string{"Name", "Total Request Count"},
			Options{Value: "Total Request Count", Kind: Counter}, []string{"Name=Aggregated"}},
		{"k6", []string{"metric_name", "metric_value"}, Options{Kind: Requests}, []string{"metric_name=http_reqs"}},
		{"k6", []string{"type", "metric", "data.time"},
			Options{Time: "data.time", Kind: Requests}, []string{"type=Point", "metric=http_reqs"}},
		{"JMeter", []string{"elapsed", "label", "responseCode"}, Options{Kind: Requests}, nil},
		{"Traefik", []string{"RequestCount", "DownstreamStatus"}, Options{Kind: Requests}, nil}, // that count is a serial number
		{"Mooncake", []string{"input_length", "output_length"}, Options{Kind: Requests}, nil},
		{"NGINX Plus status", []string{"nginx_version", "requests.total"}, Options{Value: "requests.total", Kind: Counter}, nil},
	} {
		if !slices.ContainsFunc(t.marks, func(mark string) bool { return find(names, mark) < 0 }) {
			return t
		}
	}
	return tool{}
}

// choose decides which columns to read, and as what.
func (p *parser) choose(names []string) error {
	o, c, known := p.options, &p.columns, toolOf(names)
	if known.name != "" {
		p.summary.Format = known.name + " " + p.summary.Format
	}
	if o.Time = cmp.Or(o.Time, known.means.Time); o.Value == "" && o.Kind == "" {
		o.Value, o.Kind = known.means.Value, known.means.Kind
	}
	p.sameTimeTwice = known.means.Kind == Counter
	var err error
	named := func(flag, name string) int {
		i := find(names, name)
		if name != "" && i < 0 && err == nil {
			err = fmt.Errorf("--trace.%s: no column %s among %s", flag, quote(name), list(names))
		}
		return i
	}
	*c = columns{time: named("time", o.Time), clock: -1, value: named("value", o.Value),
		cost: named("cost", o.Cost), work: named("work", o.Work), key: named("key", o.Key)}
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
	if known.name == "Mooncake" {
		p.clock.smallUnit = time.Millisecond
	}
	if err := p.chooseValue(names); err != nil {
		return err
	}
	c.last, p.names = slices.Max(c.used()), names
	p.summary.Columns = map[string]string{}
	for role, i := range map[string]int{"time": c.time, "clock": c.clock, "value": c.value, "cost": c.cost, "work": c.work, "key": c.key} {
		if i >= 0 {
			p.summary.Columns[role] = names[i]
		}
	}
	return nil
}

func (p *parser) chooseTime(names []string) error {
	c := &p.columns
	if c.time < 0 {
		if c.time = p.timeColumn(names); c.time < 0 {
			c.time, c.clock = p.likelyTime, p.likelyClock
		}
		if date := find(names, "date"); c.time >= 0 && date >= 0 && fold(names[c.time]) == "time" {
			c.time, c.clock = date, c.time
		}
	}
	if c.time < 0 {
		return fmt.Errorf("no column of times: name it with --trace.time, among %s", list(names))
	}
	if unit := unitOf(names[c.time]); unit != 0 {
		p.clock.smallUnit = unit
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
	stems := make([]string, len(names))
	for i, name := range names {
		words := wordsOf(name)
		if n := len(words); n > 1 && (unitOf(name) != 0 || words[n-1] == "utc") {
			words = words[:n-1]
		}
		stems[i] = strings.Join(words, "")
	}
	for name := range strings.FieldsSeq(timeNames) {
		if i := slices.Index(stems, name); i >= 0 {
			return i
		}
	}
	return -1
}

// unitOf reads the unit of time that ends a name, or gives zero.
func unitOf(name string) time.Duration {
	words := wordsOf(name)
	if len(words) == 0 {
		return 0
	}
	switch words[len(words)-1] {
	case "ns", "nanos":
		return time.Nanosecond
	case "us", "micros":
		return time.Microsecond
	case "ms", "millis", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "min", "minute", "minutes":
		return time.Minute
	case "h", "hour", "hours":
		return time.Hour
	}
	return 0
}

func (p *parser) chooseValue(names []string) error {
	o, c := p.options, &p.columns
	if o.Kind == Requests {
		p.summary.Kind, c.value = Requests, -1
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
			p.summary.Kind, p.kindGuessed = Requests, len(others) > 0
			return nil
		}
	}
	kind, per := kindOf(names[c.value])
	if per = cmp.Or(o.RateUnit, p.shownUnits[c.value], per, perUnit(names[c.value]), rateWithin(names[c.value])); per != 0 {
		kind = Rate
	}
	if o.Kind == "" && o.RateUnit == 0 && strings.Contains(names[c.value], "increase(") {
		return errIncrease
	}
	p.summary.Kind, p.kindGuessed = cmp.Or(o.Kind, kind, Count), o.Kind == "" && kind != Rate
	p.vague = o.Kind == "" && kind != Rate && !strings.Contains(fold(names[c.value]), "count")
	p.rateUnit = cmp.Or(per, time.Second)
	if c.cost >= 0 || c.work >= 0 {
		return fmt.Errorf("--trace.cost and --trace.work need a row for each request, but column %s is read as a %s: "+
			"give --trace.kind=requests if it is not", quote(names[c.value]), p.summary.Kind)
	}
	return nil
}

// counted are the words with which the name of a rate of requests starts.
const counted = "requests request reqs req hits calls queries invocations rate"

func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// perUnit reads the end of orders/s, req_sec or hits per minute. It gives zero for a duration, such as
// request_time_s, and for a count, such as hits per 5 minutes.
func perUnit(name string) time.Duration {
	words := wordsOf(strings.ReplaceAll(name, "/", " per "))
	if n := len(words); n > 1 && among(words[n-2], counted+" per") && among(words[n-1], "s sec second min minute h hour") {
		return unitOf(name)
	}
	return 0
}

// kindOf tells what a column holds from its name and, for a rate, what time it is per.
func kindOf(name string) (Kind, time.Duration) {
	words, folded := wordsOf(name), fold(name)
	switch per := perUnit(name); {
	case len(words) == 0:
	case among(folded, "rps qps tps rate requestrate throughput"):
		return Rate, time.Second
	case among(folded, "rpm qpm"):
		return Rate, time.Minute
	case per != 0 && among(words[0], counted):
		return Rate, per
	case among(folded, "counter cumulative"), strings.HasSuffix(folded, "requeststotal"):
		return Counter, 0
	case among(folded, "count value sum total requests reqs hits calls queries invocations requestcount numrequests totalrequests doccount countofrecords"):
		return Count, 0
	}
	return "", 0
}

// rateWithin gives the time that a rate is per if any word of a name speaks of one, as in a query or a chart's legend.
// That is too little to choose a column by, since error_rate has it too.
func rateWithin(name string) time.Duration {
	for _, word := range wordsOf(name) {
		switch word {
		case "rate", "irate", "rps", "qps", "tps":
			return time.Second
		case "rpm", "qpm":
			return time.Minute
		}
	}
	return 0
}

func find(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 && name != "" {
		return i
	}
	name = fold(name)
	return slices.IndexFunc(names, func(n string) bool { return name != "" && fold(n) == name })
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// fold drops letter case and punctuation.
func fold(name string) string { return strings.Join(wordsOf(name), "") }

func list(names []string) string {
	const most = 30
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = quote(names[i])
	}
	if len(names) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}

func quote(text string) string { return fmt.Sprintf("%.60q", text) }
